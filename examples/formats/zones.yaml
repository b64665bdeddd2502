zone:
  - name: yard
    latitude: 48.1372
    longitude: 11.5756
    radius: 50
    icon: mdi:warehouse
