"""Monthly sea-ice extent of both hemispheres and their regions."""
