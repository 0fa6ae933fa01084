-- Format 1. docs/inventory.md describes the columns. A blank line ends each statement.
-- A crop comes last in its row, so that reading the other columns leaves its pages on disk.

CREATE TABLE gpkg_spatial_ref_sys (
  srs_name TEXT NOT NULL,
  srs_id INTEGER PRIMARY KEY,
  organization TEXT NOT NULL,
  organization_coordsys_id INTEGER NOT NULL,
  definition TEXT NOT NULL,
  description TEXT
);

INSERT INTO gpkg_spatial_ref_sys VALUES
  ('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
  ('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL),
  ('WGS 84', 4326, 'EPSG', 4326,
   'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]',
   NULL);

CREATE TABLE gpkg_contents (
  table_name TEXT NOT NULL PRIMARY KEY,
  data_type TEXT NOT NULL,
  identifier TEXT UNIQUE,
  description TEXT DEFAULT '',
  last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
  min_x DOUBLE,
  min_y DOUBLE,
  max_x DOUBLE,
  max_y DOUBLE,
  srs_id INTEGER REFERENCES gpkg_spatial_ref_sys (srs_id)
);

INSERT INTO gpkg_contents (table_name, identifier, data_type, srs_id, description) VALUES
  ('signs', 'signs', 'features', 4326, 'One point for each physical sign'),
  ('sightings', 'sightings', 'features', 4326, 'Each time that a sign was passed and read'),
  ('roads', 'roads', 'features', 4326, 'The roads driven'),
  ('limits', 'limits', 'features', 4326, 'Stretches of each drive by the speed limit in force'),
  ('files', 'files', 'attributes', NULL, 'The footage that has been added'),
  ('searches', 'searches', 'attributes', NULL, 'Which signs were looked for'),
  ('corrections', 'corrections', 'attributes', NULL, 'What was decided in review'),
  ('signsight', 'signsight', 'attributes', NULL, 'The version of this format');

CREATE TABLE gpkg_geometry_columns (
  table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents (table_name),
  column_name TEXT NOT NULL,
  geometry_type_name TEXT NOT NULL,
  srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys (srs_id),
  z TINYINT NOT NULL,
  m TINYINT NOT NULL,
  PRIMARY KEY (table_name, column_name)
);

INSERT INTO gpkg_geometry_columns VALUES
  ('signs', 'geom', 'POINT', 4326, 0, 0),
  ('sightings', 'geom', 'POINT', 4326, 0, 0),
  ('roads', 'geom', 'LINESTRING', 4326, 0, 0),
  ('limits', 'geom', 'LINESTRING', 4326, 0, 0);

CREATE TABLE gpkg_extensions (
  table_name TEXT,
  column_name TEXT,
  extension_name TEXT NOT NULL,
  definition TEXT NOT NULL,
  scope TEXT NOT NULL,
  UNIQUE (table_name, column_name, extension_name)
);

CREATE TABLE signsight (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  format_version INTEGER NOT NULL
);

CREATE TABLE searches (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  min_score DOUBLE NOT NULL,
  labels TEXT NOT NULL,
  UNIQUE (min_score, labels)
);

CREATE TABLE files (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  fingerprint TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  uri TEXT,
  camera TEXT NOT NULL,
  unit TEXT,
  search INTEGER NOT NULL,
  frames INTEGER NOT NULL,
  is_whole BOOLEAN NOT NULL
);

CREATE TABLE signs (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  geom POINT,
  label TEXT,
  status TEXT,
  previous_label TEXT,
  review TEXT,
  certainty DOUBLE,
  latitude DOUBLE,
  longitude DOUBLE,
  position TEXT,
  error_m DOUBLE,
  direction DOUBLE,
  side TEXT,
  first_seen DATETIME,
  last_seen DATETIME,
  times_seen INTEGER,
  times_missed INTEGER,
  osm_tags TEXT,
  crop BLOB
);

-- The review page counts, sorts and maps from this index alone.
CREATE INDEX signs_for_review ON signs (certainty, fid, label, status, review, latitude, longitude);

CREATE TABLE sightings (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  geom POINT,
  sign INTEGER NOT NULL,
  file INTEGER NOT NULL,
  event TEXT NOT NULL UNIQUE,
  label TEXT NOT NULL,
  score DOUBLE NOT NULL,
  utc DATETIME,
  first_time DOUBLE,
  last_time DOUBLE,
  error_m DOUBLE,
  direction DOUBLE,
  side TEXT,
  backwards BOOLEAN NOT NULL,
  viewpoints TEXT NOT NULL,
  crop_box TEXT,
  crop BLOB
);

CREATE INDEX sightings_by_sign ON sightings (sign, utc);

CREATE INDEX sightings_by_file ON sightings (file);

CREATE TABLE roads (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  geom LINESTRING,
  file INTEGER NOT NULL,
  utc DATETIME,
  backwards BOOLEAN NOT NULL,
  camera_working BOOLEAN NOT NULL
);

CREATE INDEX roads_by_file ON roads (file);

CREATE TABLE limits (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  geom LINESTRING,
  file INTEGER NOT NULL,
  utc DATETIME,
  speed_limit INTEGER,
  unit TEXT,
  origin TEXT NOT NULL,
  event TEXT
);

CREATE INDEX limits_by_file ON limits (file);

CREATE INDEX limits_by_event ON limits (event);

CREATE TABLE corrections (
  fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
  sign INTEGER NOT NULL,
  read_as TEXT NOT NULL,
  label TEXT,
  last_sighting INTEGER NOT NULL,
  utc DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
  UNIQUE (sign, read_as)
);
