"""Many clients at once."""

import asyncio
import json
import resource

from support.weir import KEY

_, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (ceiling, ceiling))


async def read_reply(reader):
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    if b"content-length: " in head:
        return int(head[9:12]), await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
    return int(head[9:12]), await reader.readuntil(b"\r\n0\r\n\r\n")


def crowd(weir, bodies, connections=None, key=KEY):
    """Posts each body. Returns (status, body) for those that were answered before their connection broke."""
    waiting, replies = iter(bodies), []

    async def client(connected):
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", weir.port)
        except OSError:
            return await connected.abort()
        try:
            await connected.wait()
            for body in waiting:
                data = json.dumps(body).encode()
                head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\nx-api-key: {key}\r\n"
                writer.write(f"{head}content-length: {len(data)}\r\n\r\n".encode() + data)
                replies.append(await read_reply(reader))
        except (OSError, EOFError, asyncio.BrokenBarrierError):
            pass
        finally:
            writer.close()

    async def everyone():
        count = connections or len(bodies)
        connected = asyncio.Barrier(count)
        await asyncio.gather(*(client(connected) for _ in range(count)))

    asyncio.run(everyone())
    return replies
