"""Code that is put into a traced process, so that it stops where it calls the loader or ORT.

A breakpoint would be simpler, but its SIGTRAP resets the handler of a thread that blocks it, and
kills whatever outlives the tracer. A hook sends its own thread SIGURG instead, with the mask set
aside for that moment. The tracer swallows the signal, and with no tracer it is ignored.
"""
