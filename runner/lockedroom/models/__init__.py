"""One small interface to every model. A provider's SDK is imported only on connecting."""
