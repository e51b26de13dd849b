"""What the pages and the HTTP routes of one server share."""
