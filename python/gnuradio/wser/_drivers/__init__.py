"""The child process in which `wser live` runs gr-soapy or gr-uhd."""
