from prometheus_client.parser import text_string_to_metric_families


async def scrape(api):
    """By name and label values."""
    text = (await api.get("/metrics")).raise_for_status().text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {
        (s.name.removeprefix("feedloom_"), *(s.labels[label] for label in sorted(s.labels))): s.value for s in samples
    }
