def circle(fence_id, radius_m=200, **properties):
    return {
        "type": "Feature",
        "id": fence_id,
        "geometry": {"type": "Point", "coordinates": [10, 50]},
        "properties": {"radius_m": radius_m, **properties},
    }
