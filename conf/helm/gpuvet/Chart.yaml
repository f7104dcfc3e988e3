apiVersion: v2
name: gpuvet
description: Proves that each GPU computes correctly, and keeps new pods off those that do not
version: 0.2.0
appVersion: 0.2.0
# The admission policies, and a token that names its pod's node, need 1.30.
kubeVersion: ">=1.30.0-0"
