"""ERA5: the Climate Data Store, its files, and the series made from them."""
