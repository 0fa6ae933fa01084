-- A layer's R-tree, and the triggers that GeoPackage 1.3 prescribes to keep it true.

INSERT INTO gpkg_extensions VALUES ('{layer}', 'geom', 'gpkg_rtree_index',
  'http://www.geopackage.org/spec120/#extension_rtree', 'write-only');

CREATE VIRTUAL TABLE rtree_{layer}_geom USING rtree(id, minx, maxx, miny, maxy);

CREATE TRIGGER rtree_{layer}_geom_insert AFTER INSERT ON {layer} WHEN {has_shape}
BEGIN {index}; END;

CREATE TRIGGER rtree_{layer}_geom_update1 AFTER UPDATE OF geom ON {layer}
WHEN OLD.fid = NEW.fid AND {has_shape}
BEGIN {index}; END;

CREATE TRIGGER rtree_{layer}_geom_update2 AFTER UPDATE OF geom ON {layer}
WHEN OLD.fid = NEW.fid AND NOT {has_shape}
BEGIN DELETE FROM rtree_{layer}_geom WHERE id = OLD.fid; END;

CREATE TRIGGER rtree_{layer}_geom_update3 AFTER UPDATE ON {layer}
WHEN OLD.fid != NEW.fid AND {has_shape}
BEGIN DELETE FROM rtree_{layer}_geom WHERE id = OLD.fid; {index}; END;

CREATE TRIGGER rtree_{layer}_geom_update4 AFTER UPDATE ON {layer}
WHEN OLD.fid != NEW.fid AND NOT {has_shape}
BEGIN DELETE FROM rtree_{layer}_geom WHERE id IN (OLD.fid, NEW.fid); END;

CREATE TRIGGER rtree_{layer}_geom_delete AFTER DELETE ON {layer} WHEN OLD.geom NOT NULL
BEGIN DELETE FROM rtree_{layer}_geom WHERE id = OLD.fid; END;
