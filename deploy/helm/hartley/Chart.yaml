apiVersion: v2
name: hartley
description: A daemon that measures sensor streams and stores them compressed
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
