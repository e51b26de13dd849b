"""The questions that pages and commands ask of judged runs."""
