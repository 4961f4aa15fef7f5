"""What each of the page's requests does. A route takes a `Visit` and its `Arguments`, and returns JSON."""
