"""What ExecuTorch's LLM runners print."""
