"""The session and views of `wser live`, and what the live blocks compute."""
