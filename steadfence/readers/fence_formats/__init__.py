"""Each format of fences file, read into GeoJSON Features in WGS84."""
