from support.tiny_network import register_tiny_network  # noqa: F401 (a fixture)
