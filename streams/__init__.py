"""The log, on Kafka or in the embedded file, and bulk imports into it."""
