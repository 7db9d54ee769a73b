//! Python that writes tables by hand, for what their libraries will not write.

pub const COMMON: &str = r"
import io, json, os, random, struct, tempfile, uuid, zlib
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal as D
import pyarrow as pa, pyarrow.orc as orc, pyarrow.parquet as pq
def parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(table), sink, **options)
    return sink.getvalue()
def field(name, type, id): return pa.field(name, type, metadata={'PARQUET:field_id': str(id)})
def bitmap(rows):
    highs = sorted({row >> 16 for row in rows})
    lows = [sorted(row & 65535 for row in rows if row >> 16 == high) for high in highs]
    head = struct.pack('<II', 12346, len(highs)) + b''.join(struct.pack('<HH', h, len(l) - 1) for h, l in zip(highs, lows))
    starts = [len(head) + 4 * len(highs) + 2 * sum(map(len, lows[:at])) for at in range(len(highs))]
    body = struct.pack(f'<{len(starts)}I', *starts) + b''.join(struct.pack(f'<{len(l)}H', *l) for l in lows)
    return struct.pack('<IQI', 1681511377, 1, 0) + head + body
def framed(vector): return struct.pack('>I', len(vector)) + vector + struct.pack('>I', zlib.crc32(vector))
";

pub const DELTA: &str = r"
def column(name, type, id=None, physical=None):
    metadata = {'delta.columnMapping.id': id, 'delta.columnMapping.physicalName': physical} if id else {}
    return dict(name=name, type=type, nullable=True, metadata=metadata)
def record(*columns): return dict(type='struct', fields=columns)
def protocol(*features):
    return {'protocol': dict(minReaderVersion=3, minWriterVersion=7, readerFeatures=features, writerFeatures=features)}
def metadata(*columns, by=[], properties={'delta.appendOnly': 'false'}):
    schema = json.dumps(record(*(columns or [column('id', 'long')])))
    return {'metaData': dict(id='x', format=dict(provider='parquet'), schemaString=schema, partitionColumns=by, configuration=properties)}
def add(table, path, rows, key=None, options={}, **more):
    content = parquet(rows if isinstance(rows, (dict, pa.Table)) else {'id': rows}, **options)
    put(f'{table}/{key or path}', content)
    return {'add': dict(path=path, size=len(content), modificationTime=0, dataChange=True, **more)}
def remove(action): return {'remove': {key: action['add'][key] for key in ['path', 'deletionVector'] if key in action['add']}}
def lines(actions): return ''.join(json.dumps(action) + '\n' for action in actions).encode()
def commit(table, version, *actions): put(f'{table}/_delta_log/{version:020}.json', lines(actions))
def checkpoint(table, name, *actions):
    kinds = {kind for action in actions for kind in action}
    content = lines(actions) if name.endswith('.json') else parquet({kind: [action.get(kind) for action in actions] for kind in kinds})
    put(f'{table}/_delta_log/{name}', content)
    return len(content)
def z85(data):
    digits = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#'
    data += bytes(-len(data) % 4)
    return ''.join(digits[word // 85 ** power % 85] for word, in struct.iter_unpack('>I', data) for power in range(4, -1, -1))
def without(action, rows, kind, text=None, offset=None):
    vector = dict(storageType=kind, pathOrInlineDv=text or z85(bitmap(rows)), sizeInBytes=len(bitmap(rows)), cardinality=len(rows))
    return {'add': {**action['add'], 'deletionVector': {**vector, **({'offset': offset} if offset else {})}}}
";

pub const ICEBERG: &str = r"
import fastavro
def avro(fields, records):
    sink = io.BytesIO()
    fastavro.writer(sink, record('entry', fields), records, codec='deflate')
    return sink.getvalue()
def record(name, fields): return dict(type='record', name=name, fields=[dict(name=n, type=['null', t], default=None, **(m[0] if m else {})) for n, t, *m in fields])
def by_column(name, type): return (name, dict(type='array', logicalType='map', items=record(name + '_entry', [('key', 'int'), ('value', type)])))
def column(id, name, type, **more): return {'id': id, 'name': name, 'type': type, 'required': False, **{k.replace('_', '-'): v for k, v in more.items()}}
def rows(**columns): return pa.table([pa.array(v) for _, v in columns.values()], pa.schema([field(n, pa.array(v).type, id) for n, (id, v) in columns.items()]))

class Table:
    def __init__(self, name, *columns, specs=[[]], partition=[[]], **more):
        self.name, self.url, self.partition, self.manifests, self.version = name, URL + name, partition, [], 0
        specs = [{'spec-id': n, 'fields': [{'source-id': s, 'field-id': 1000 + at, 'name': f'p{at}', 'transform': t} for at, (s, t) in enumerate(spec)]} for n, spec in enumerate(specs)]
        self.metadata = {'format-version': 3, 'location': self.url, 'schemas': [], 'partition-specs': specs, 'snapshots': [], 'snapshot-log': [], **{k.replace('_', '-'): v for k, v in more.items()}}
        self.schema(*(columns or [column(1, 'id', 'long')]))
    def schema(self, *columns):
        self.metadata['current-schema-id'] = len(self.metadata['schemas'])
        self.metadata['schemas'].append({'type': 'struct', 'schema-id': len(self.metadata['schemas']), 'fields': columns})
    def file(self, name, data, *partition, count=None, **more):
        content = data if isinstance(data, bytes) else parquet(data, row_group_size=3)
        put(f'{self.name}/data/{name}', content)
        return {**dict(content=0, file_path=f'{self.url}/data/{name}', file_format=name.split('.')[-1].upper(), partition={f'p{at}': v for at, v in enumerate(partition)},
                    record_count=count or len(data), file_size_in_bytes=len(content)), **more}
    def positions(self, name, pairs, *partition, **more):
        paths, places = [f'{self.url}/data/{path}' for path, _ in pairs], [place for _, place in pairs]
        return self.file(name, rows(file_path=(2147483546, paths), pos=(2147483545, places)), *partition, content=1, **more)
    def vector(self, name, of, places, *partition):
        blob = framed(bitmap(places))
        return self.file(name, b'PFA1' + blob + b'PFA1', *partition, count=len(places), content=1, referenced_data_file=f'{self.url}/data/{of}', content_offset=4, content_size_in_bytes=len(blob))
    def commit(self, *files, spec=0):
        self.version += 1
        entry = [('status', 'int'), ('sequence_number', 'long'), ('data_file', record('file', [
            ('content', 'int'), ('file_path', 'string'), ('file_format', 'string'), ('record_count', 'long'), ('file_size_in_bytes', 'long'),
            ('partition', record('partition', [(f'p{at}', type) for at, type in enumerate(self.partition[spec])])), ('key_metadata', 'bytes'),
            by_column('lower_bounds', 'bytes'), by_column('upper_bounds', 'bytes'), ('equality_ids', dict(type='array', items='int')),
            ('referenced_data_file', 'string'), ('content_offset', 'long'), ('content_size_in_bytes', 'long')]))]
        for content in {min(file['content'], 1) for file in files}:
            manifest = avro(entry, [dict(status=1, data_file=file) for file in files if min(file['content'], 1) == content])
            key = f'metadata/m{self.version}-{content}.avro'
            put(f'{self.name}/{key}', manifest)
            self.manifests.append(dict(manifest_path=f'{self.url}/{key}', manifest_length=len(manifest), partition_spec_id=spec, content=content, sequence_number=self.version,
                added_files_count=sum(min(file['content'], 1) == content for file in files), existing_files_count=0, deleted_files_count=0))
        listed = [('manifest_path', 'string'), ('manifest_length', 'long'), ('partition_spec_id', 'int'), ('content', 'int'), ('sequence_number', 'long'),
            ('added_files_count', 'int'), ('existing_files_count', 'int'), ('deleted_files_count', 'int')]
        put(f'{self.name}/metadata/snap-{self.version}.avro', avro(listed, self.manifests))
        self.metadata['current-snapshot-id'] = self.version
        self.metadata['snapshots'].append({'snapshot-id': self.version, 'schema-id': self.metadata['current-schema-id'], 'manifest-list': f'{self.url}/metadata/snap-{self.version}.avro'})
        self.metadata['snapshot-log'].append({'snapshot-id': self.version, 'timestamp-ms': self.version * 86_400_000})
        put(f'{self.name}/metadata/v{self.version}.metadata.json', json.dumps(self.metadata).encode())
        put(f'{self.name}/metadata/version-hint.text', str(self.version).encode())
";
