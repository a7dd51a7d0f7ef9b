import socket


def begin_post(port, path, length, start):
    """A connection on which only the `start` of a body of `length` bytes has been sent."""
    client = socket.create_connection(("127.0.0.1", port), timeout=60)
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}"
    client.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + start)
    return client
