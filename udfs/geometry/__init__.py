"""Distances and shapes on the WGS84 ellipsoid. Points are (lat, lon); shapely's shapes are (lon, lat)."""
