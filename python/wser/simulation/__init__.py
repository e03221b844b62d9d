"""Federated training on one machine, for `wser simulate` and `wser reproduce`."""
