"""The web page: static files, with no build step, and the few routes that only they need."""
