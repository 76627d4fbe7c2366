"""What the sources of weather and of visibility reports share."""
