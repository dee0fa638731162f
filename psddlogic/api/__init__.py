"""The public classes and calls. Each checks its arguments and hands the work to the layers below."""
