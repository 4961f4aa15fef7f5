"""What each of the page's requests does. A route takes a `RequestContext` and its `Arguments`, and returns JSON."""
