"""The papers' networks as plain PyTorch modules, named as the papers name them."""
