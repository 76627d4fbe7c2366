"""The commands. They import lazily, so that reading the archive stays quick."""
