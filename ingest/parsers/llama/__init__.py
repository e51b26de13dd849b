"""What llama.cpp and the programs built on it print."""
