//! Python that writes files of one column `v` byte by byte, for what pyarrow will not write.

pub const BY_HAND: &str = r"
import struct
def varint(n): return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)
def zigzag(n): return varint(signed(n))
def thrift(**fields):
    out = b''
    for name, value in fields.items():
        if isinstance(value, int): kind, body = 6, zigzag(value)
        elif isinstance(value, str): kind, body = 8, varint(len(value)) + value.encode()
        elif isinstance(value, bytearray): kind, body = 8, varint(len(value)) + value
        elif isinstance(value, list): kind, body = 9, b'\xfc' + varint(len(value)) + b''.join(value)
        else: kind, body = 12, value
        out += bytes([kind]) + zigzag(int(name[1:])) + body
    return out + b'\0'
def page(body, plain=None, values=1, encoding=0, levels=3):
    return thrift(f1=0, f2=plain or len(body), f3=len(body), f5=thrift(f1=values, f2=encoding, f3=levels, f4=levels)) + body
def dictionary(body, values):
    return thrift(f1=2, f2=len(body), f3=len(body), f7=thrift(f1=values, f2=0)) + body
def parquet(name, pages, codec=0, rows=1, values=None, repetition=0, depth=0, length=None, kind=6, logical=None, statistics=b'\0', creator='', keys={}):
    leaf = thrift(f1=7 if length else kind, f2=length or 0, f3=repetition, f4='v', **{'f10': logical} if logical else {})
    schema = [thrift(f4='v', f5=1, f3=repetition)] * (depth + 1) + [leaf]
    chunk = thrift(f3=thrift(f4=codec, f5=values or rows, f6=len(pages), f7=len(pages), f9=4, f12=statistics))
    footer = thrift(f2=schema, f3=rows, f4=[thrift(f1=[chunk], f3=rows)], f5=[thrift(f1=k, f2=v) for k, v in keys.items()], f6=creator)
    put(name + '.parquet', b'PAR1' + pages + footer + len(footer).to_bytes(4, 'little') + b'PAR1')

def proto(*fields):
    def field(n, v):
        if isinstance(v, int): return varint(n << 3) + varint(v)
        if isinstance(v, float): return varint(n << 3 | 1) + struct.pack('<d', v)
        return varint(n << 3 | 2) + varint(len(v)) + v
    return b''.join(field(n, v) for n, v in fields)
def orc_file(name, streams, types=[proto((1, 7))], encoding=proto((1, 0)), rows=1, extra=0, script=[(8000, b'ORC')], pack=bytes, more=[], statistics=None):
    streams = {kind: pack(stream) for kind, stream in streams.items()}
    data = b''.join(streams.values())
    stripe = pack(proto(*[(1, proto((1, k), (2, 1), (3, len(s) + extra))) for k, s in streams.items()], *[(2, encoding)] * 3))
    root = proto((1, 12), (2, 1), (3, b'v'))
    footer = pack(proto((3, proto((1, 3), (3, len(data)), (4, len(stripe)), (5, rows))), *[(4, t) for t in [root] + types], (6, rows), *more))
    metadata = proto((1, proto((1, b''), (1, statistics)))) if statistics else b''
    script = proto((1, len(footer)), (5, len(metadata)), *script)
    put(name + '.orc', b'ORC' + data + stripe + metadata + footer + script + bytes([len(script)]))
signed = lambda n: 2 * n if n >= 0 else -2 * n - 1
length = lambda n: b'\xff' + varint(n)
";
