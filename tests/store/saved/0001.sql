-- A database as the server left it under this revision of the schema, less its snapshots. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE changes (
	experiment_id VARCHAR(32) NOT NULL,
	revision INTEGER NOT NULL,
	created DOUBLE NOT NULL,
	events JSON NOT NULL,
	request_id VARCHAR(200),
	request_digest BLOB NOT NULL,
	reply BLOB NOT NULL,
	PRIMARY KEY (experiment_id, revision),
	CONSTRAINT changes_request UNIQUE (experiment_id, request_id),
	FOREIGN KEY(experiment_id) REFERENCES experiments (id)
);
INSERT INTO "changes" VALUES('e48d7b3befb1',1,1.7990700797474462986e+09,'[{"kind": "asked", "points": [{"id": 1, "inputs": {"x": 0.0}, "covariates": {}}, {"id": 2, "inputs": {"x": 0.0}, "covariates": {}}, {"id": 3, "inputs": {"x": 10.0}, "covariates": {}}, {"id": 4, "inputs": {"x": 10.0}, "covariates": {}}], "now": null}]','ask',X'21327E6ADA59130E9F69FA707AA78493C227B138AD8FFEBD59887BFC26081113',X'0A470A09080112030A017818010A09080212030A017818010A120803120C0A017811000000000000244018010A120804120C0A0178110000000000002440180131B33953C3C1C41140');
INSERT INTO "changes" VALUES('e48d7b3befb1',2,1.79907007981896638866e+09,'[{"kind": "told", "readings": [{"id": 1, "point": 1, "inputs": {"x": 0.0}, "covariates": {}, "responses": {"y": 5.5}, "relations": {}}, {"id": 2, "point": 2, "inputs": {"x": 0.25}, "covariates": {}, "responses": {"y": 1.25}, "relations": {}}, {"id": 3, "point": 0, "inputs": {"x": 4.0}, "covariates": {}, "responses": {"y": 29.0}, "relations": {}}, {"id": 4, "point": 0, "inputs": {"x": 7.0}, "covariates": {}, "responses": {"y": 44.0}, "relations": {}}]}]','tell',X'C0CFAB880778A5A63306A5A2EEAF2A40815CFE2E7B1706CF5AC46792F0D54AC5',X'0A0A0A040102030412020102');
INSERT INTO "changes" VALUES('e48d7b3befb1',3,1.79907007987081742289e+09,'[{"kind": "corrected", "observation": 3, "replacement": {"id": 5, "point": 0, "inputs": {"x": 4.0}, "covariates": {}, "responses": {"y": 2.9}, "relations": {}}, "reason": "a slipped decimal point"}]','daa0728ef0b77ac12cf9e1c17d8db3aa',X'FD916592DBA017544BEFC45AE857B6ADAC608427D02E3BE385BB13C847ACB876',X'0A99010A01052A93014F62736572766174696F6E2035207761732073757270726973696E673A20746865206D6F64656C2067617665207375636820612072656164696E67206C657373207468616E2031206368616E636520696E2031302C3030302E20497420636F756E747320617320746F6C643B20766F6964206F7220636F72726563742069742069662069742069732061206D697374616B652E');
INSERT INTO "changes" VALUES('e48d7b3befb1',4,1.7990700799126117229e+09,'[{"kind": "voided", "observation": 4, "reason": "wrong vial"}]','ae61e0cc587e5e9c70a2ed051a38aa69',X'0BD5BEE3810EF42A874A3C896752092384D6E0042E2A5AC36A564D503CA966A6',X'');
INSERT INTO "changes" VALUES('e48d7b3befb1',5,1.79907007991912293431e+09,'[{"kind": "released", "points": [3], "state": "failed", "reason": "clotted"}]','1fd4b1c1ae93f4e16621d7003778794a',X'374F08B73C07FF0D75166D9106B07E0DAE257D5F8BB3B922641EE5385B1DAF4F',X'');
INSERT INTO "changes" VALUES('e48d7b3befb1',6,1.79907007993093085284e+09,'[{"kind": "narrowed", "input": "x", "min": 0.0, "max": 9.0, "reason": "end stop"}]','b9db01ccb9996ce6161c9cb4765fb2cd',X'E9F244E52E4B00F36471C04595F97CD7226B53CDBFC576C806EDC84094A36D4B',X'0A2E5374696C6C2070656E64696E672C206F75747369646520746865206E65772072616E67653A20706F696E7420342E');
INSERT INTO "changes" VALUES('73995e289d6c',1,1.79907008370316648477e+09,'[{"kind": "told", "readings": [], "records": [{"id": 1, "subject": "Ann-1", "kind": "covariates", "time": 0.0, "values": {"WT": 61.125}}, {"id": 2, "subject": "Bo-2", "kind": "covariates", "time": 0.0, "values": {"WT": 83.375}}]}]','45d2832ad25a73ea382d68135513b4fe',X'29154A55381C750B274A80D53B8830F75E6251FE8E797F3F0CCE526507EFAC84',X'0A0432020102');
INSERT INTO "changes" VALUES('73995e289d6c',2,1.7990700837604272366e+09,'[{"kind": "asked", "points": [{"id": 1, "inputs": {"t": 10.0}, "covariates": {}, "subject": "Ann-1"}, {"id": 2, "inputs": {"t": 10.0}, "covariates": {}, "subject": "Bo-2"}], "now": null}]','938d95a68e6d7d5fbf10b6384cc22ae3',X'5B436B40DFFD86D4CFEFDC45A534AA2B6D39939CEDD9F0950D576ED9494CC46A',X'0A5B0A190801120C0A017411000000000000244018013205416E6E2D310A180802120C0A017411000000000000244018013204426F2D3231C932C8E62281F13F5A0D0A026D75112B3AC37611F74840620C0A016211F8D3E993C0FDDF3F');
CREATE TABLE experiments (
	id VARCHAR(32) NOT NULL,
	name TEXT NOT NULL,
	spec TEXT NOT NULL,
	created DOUBLE NOT NULL,
	request_id VARCHAR(200),
	request_digest BLOB NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT experiments_request UNIQUE (request_id)
);
INSERT INTO "experiments" VALUES('e48d7b3befb1','line','{"name": "line", "seed": "7", "inputs": [{"name": "x", "min": 0.0, "max": 10.0}], "parameters": [{"name": "a", "text": "normal(0, 2)"}, {"name": "b", "text": "normal(0, 2)"}], "responses": [{"name": "y", "text": "normal(a + b * x, 1)"}]}',1799070076.87015,'first',X'8A1599C521E162B1E36E0E4E40D0FCC09AF30634A06CDD0DA752933D6DD18E66');
INSERT INTO "experiments" VALUES('73995e289d6c','cohort','{"name": "cohort", "inputs": [{"name": "t", "min": 0.0, "max": 10.0}], "covariates": [{"name": "WT", "value": 70.0}], "parameters": [{"name": "mu", "text": "normal(0, 2)"}], "responses": [{"name": "y", "text": "normal(b * t * WT / 70, 1)"}], "design": {"budget": 2}, "individual": [{"name": "b", "text": "normal(mu, 1)"}]}',1.79907008009160280224e+09,'2b96d235897f762297998c4efeb36536',X'92CFC4613DDA998FC039BC10776D7B985AA33F85A43C087437945A9442D7EFE4');
CREATE TABLE snapshots (
	experiment_id VARCHAR(32) NOT NULL,
	version VARCHAR(64) NOT NULL,
	arrays BLOB NOT NULL,
	PRIMARY KEY (experiment_id),
	FOREIGN KEY(experiment_id) REFERENCES experiments (id)
);
COMMIT;
