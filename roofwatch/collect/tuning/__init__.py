"""From a model file to the best settings for llama.cpp."""
