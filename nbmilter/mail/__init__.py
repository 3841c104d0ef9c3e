"""From the bytes of a message to what a reader would see. No files, sockets or clocks.

    chunks -> excerpt.Excerpt -> message.parse -> Message

Every step takes time in proportion to its input, and past a limit it keeps the start and the
end and drops the middle, so that blank padding on either side does not hide the text.
"""
