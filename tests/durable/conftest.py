from servers import state

__all__ = ["state"]
