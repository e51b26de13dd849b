"""What Ollama and the tools around it print."""
