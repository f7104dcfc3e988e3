# The chart's values from which tools/render-manifests makes the manifests here.
vendors:
  amd: {enabled: false}
  nvidia: {enabled: false}
  any: {enabled: true}
# Node Problem Detector sets it.
condition: false
podMonitor: {enabled: true}
