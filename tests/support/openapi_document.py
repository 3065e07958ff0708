"""Prints the OpenAPI document for the generator of the TypeScript types, less what would only lengthen them."""

import json

from feedloom.api.openapi.document import build_document


def without_examples(node):
    if isinstance(node, dict):
        return {name: without_examples(value) for name, value in node.items() if name != "example"}
    return [without_examples(each) for each in node] if isinstance(node, list) else node


def document_for_types():
    document = build_document()
    for operation in (each for methods in document["paths"].values() for each in methods.values()):
        del operation["description"]
        operation["responses"] = {status: each for status, each in operation["responses"].items() if status < "300"}
    return json.dumps(without_examples(document))


if __name__ == "__main__":
    print(document_for_types())
