"""Rules, wording and delivery."""
