"""GPS logs as receivers write them, and tracks as cameras keep them inside their videos."""

import struct
from datetime import UTC, datetime

import pynmea2

from signsight_drives.gps.route import Fix, Position
from tests.client.footage import NOON, iso


def north(seconds, shift=0):
    """Due north from 48, 11 at noon, at a ten-thousandth of a degree a second."""
    return [Fix(NOON + shift + second, Position(48 + second / 1e4, 11)) for second in seconds]


def gpx_of(*tracks):
    def point(fix):
        place = f'lat="{fix.position.latitude:.7f}" lon="{fix.position.longitude:.7f}"'
        return f"<trkpt {place}><time>{iso(fix.time)}</time></trkpt>\n"

    body = "".join(f"<trk><trkseg>\n{''.join(map(point, one))}</trkseg></trk>" for one in tracks)
    return f'<?xml version="1.0"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1">{body}</gpx>\n'


def sentence(body):
    return f"${body}*{pynmea2.NMEASentence.checksum(body):02X}\r\n"


def _minutes(degrees):
    whole, minutes = divmod(round(abs(degrees) * 60, 5), 60)
    return whole * 100 + minutes


def _fields(fix):
    latitude, longitude, _ = fix.position
    return datetime.fromtimestamp(fix.time, UTC), (
        f"{_minutes(latitude):010.5f},{'NS'[latitude < 0]},"
        f"{_minutes(longitude):011.5f},{'EW'[longitude < 0]}"
    )


def rmc(fix, status="A", mode="A"):
    time, place = _fields(fix)
    return sentence(f"GNRMC,{time:%H%M%S}.00,{status},{place},20,,{time:%d%m%y},,,{mode}")


def gga(fix, quality=1):
    time, place = _fields(fix)
    return sentence(f"GPGGA,{time:%H%M%S}.00,{place},{quality},08,1.0,500.0,M,47.0,M,,")


def gll(fix):
    time, place = _fields(fix)
    return sentence(f"GPGLL,{place},{time:%H%M%S}.00,A,A")


def zda(fix):
    return sentence(f"GPZDA,{_fields(fix)[0]:%H%M%S.00,%d,%m,%Y},00,00")


def nmea_of(fixes):
    return "".join(map(rmc, fixes))


def _atom(kind, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + kind + b"".join(parts)


def _extend_mp4(path, samples, index):
    """Appends the samples, and adds `index(their offsets)` to the movie atom, which is last."""
    content = path.read_bytes()
    media, _, movie = content.rpartition(b"moov")
    media, offsets = media[:-4], []
    for number in range(len(samples)):
        offsets.append(len(media) + 8 + sum(map(len, samples[:number])))
    tags = movie.rindex(b"udta") - 4  # exiftool looks for a dashcam's index only before these
    movie = _atom(b"moov", movie[:tags], index(offsets), movie[tags:])
    path.write_bytes(media + _atom(b"mdat", *samples) + movie)
    return path


def add_gopro_track(path, samples, milliseconds=1000):
    """Each sample is its fixes, of which only the first is timed, and whether it has a lock."""

    def klv(key, kind, size, value):
        header = key + kind + struct.pack(">BH", size, len(value) // size)
        return header + value.ljust(-(-len(value) // 4) * 4, b"\0")

    def payload(fixes, has_lock):
        time = f"{datetime.fromtimestamp(fixes[0].time, UTC):%y%m%d%H%M%S.%f}"[:-3]
        places = ([round(degrees * 1e7) for degrees in fix.position[:2]] for fix in fixes)
        stream = [
            klv(b"GPSF", b"L", 4, struct.pack(">I", 3 * has_lock)),
            klv(b"GPSU", b"U", 16, time.encode()),
            klv(b"SCAL", b"l", 4, struct.pack(">5i", 10**7, 10**7, 1, 1, 1)),
            klv(b"GPS5", b"l", 20, b"".join(struct.pack(">2i12x", *place) for place in places)),
        ]
        return klv(b"DEVC", b"\0", 4, klv(b"STRM", b"\0", 4, b"".join(stream)))

    def track(offsets):
        count = len(payloads)
        tables = [
            _atom(b"stsd", struct.pack(">4xI", 1), _atom(b"gpmd", struct.pack(">6xH4x", 1))),
            _atom(b"stts", struct.pack(">4x3I", 1, count, milliseconds)),
            _atom(b"stsc", struct.pack(">4x4I", 1, 1, 1, 1)),
            _atom(b"stsz", struct.pack(f">8x{count + 1}I", count, *map(len, payloads))),
            _atom(b"stco", struct.pack(f">4x{count + 1}I", count, *offsets)),
        ]
        media = [
            _atom(b"mdhd", struct.pack(">12x2I4x", 1000, count * milliseconds)),
            _atom(b"hdlr", struct.pack(">8x4s13x", b"meta")),
            _atom(b"minf", _atom(b"stbl", *tables)),
        ]
        return _atom(b"trak", _atom(b"tkhd", struct.pack(">12xI68x", 2)), _atom(b"mdia", *media))

    payloads = [payload(*sample) for sample in samples]
    return _extend_mp4(path, payloads, track)


def novatek_record(fix):
    time, (latitude, longitude, _) = datetime.fromtimestamp(fix.time, UTC), fix.position
    clock = time.hour, time.minute, time.second, time.year - 2000, time.month, time.day
    return struct.pack("<6I4s4f", *clock, b"ANE", _minutes(latitude), _minutes(longitude), 20, 0)


def add_novatek_track(path, fixes):
    """As Viofo, Vantrue and many others keep it: nothing says where in the video a fix lies."""
    blocks = [_atom(b"free", b"GPS ", bytes(36), novatek_record(fix), bytes(200)) for fix in fixes]

    def index(offsets):
        entries = (struct.pack(">2I", offset, len(blocks[0])) for offset in offsets)
        return _atom(b"gps ", struct.pack(">2I", 0x101, len(blocks)), *entries)

    return _extend_mp4(path, blocks, index)
