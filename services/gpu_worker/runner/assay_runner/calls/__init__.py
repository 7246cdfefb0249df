"""How a module's entry point is found, and its arguments drawn, cast and passed."""
