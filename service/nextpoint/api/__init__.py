"""gRPC and HTTP: translation, and the one gate that every call passes."""
