# Water samples from an invented lake with an island. With longitude and latitude, lengths and gaps
# are in metres. `region` may also name a GeoJSON file. The priors left out are chosen for you.
name: lake
inputs:
  lon: {longitude: true, min_gap: 150}
  lat: {latitude: true}
region:
  type: Polygon
  coordinates:
    - [[24.90, 61.50], [24.96, 61.49], [24.99, 61.51], [24.97, 61.53], [24.92, 61.525], [24.90, 61.50]]
    - [[24.94, 61.505], [24.94, 61.515], [24.96, 61.512], [24.94, 61.505]]
existing:
  - {lon: 24.915, lat: 61.505}
field:
  response: chlorophyll
  transform: log
  length: lognormal(log(1500), 0.5)
design:
  criterion: mean_variance
  batch: 6
  budget: 24
