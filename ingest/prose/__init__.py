"""What people write around a log: titles, sentences, commands and system reports."""
