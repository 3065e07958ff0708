"""The publisher that applications use. Nothing here may import Faust or Cassandra."""
