"""Speaking to the mail server.

An engine turns bytes or callbacks into calls on a `Session`, and the `Decision` that comes out
back into bytes or calls. Only the engines and the client do I/O.
"""
