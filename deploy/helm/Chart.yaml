apiVersion: v2
name: feedloom
description: Feedloom's API and workers, on your own PostgreSQL, or your own Kafka and Cassandra
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
