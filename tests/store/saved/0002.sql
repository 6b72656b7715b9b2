-- A database as the server left it under this revision of the schema, less its snapshots. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE "changes" (
	experiment_id VARCHAR(32) NOT NULL,
	revision INTEGER NOT NULL,
	created DOUBLE NOT NULL,
	events JSON NOT NULL,
	request_id VARCHAR(200),
	request_digest BLOB NOT NULL,
	reply BLOB NOT NULL,
	actor TEXT NOT NULL,
	version TEXT NOT NULL,
	hash VARCHAR(64) NOT NULL,
	PRIMARY KEY (experiment_id, revision),
	CONSTRAINT changes_request UNIQUE (experiment_id, request_id),
	FOREIGN KEY(experiment_id) REFERENCES experiments (id)
);
INSERT INTO "changes" VALUES('33e5ded75378',1,1.79907161098637080197e+09,'[{"kind": "asked", "points": [{"id": 1, "inputs": {"x": 0.0}, "covariates": {}}, {"id": 2, "inputs": {"x": 0.0}, "covariates": {}}, {"id": 3, "inputs": {"x": 10.0}, "covariates": {}}, {"id": 4, "inputs": {"x": 10.0}, "covariates": {}}], "now": null, "$salt": "aea2c7e0ee72dc01bab6bf35a8860353"}]','2f2fc7f2e9ce13b09b84f63d54d0b4a59f4dbd46aea41da67023817e2d0c5e59',X'6BB1057714BF89A0C6F844694E3BDC8CDA89D26C8470F1A29295982FFD27CFB2',X'0A470A09080112030A017818010A09080212030A017818010A120803120C0A017811000000000000244018010A120804120C0A0178110000000000002440180131B33953C3C1C41140','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','73e3c7726ea13372d8243f4938ea75b6343b4780f6971e01ac5dae43976ccea9');
INSERT INTO "changes" VALUES('33e5ded75378',2,1.79907161108533072469e+09,'[{"kind": "told", "readings": [{"id": 1, "point": 1, "inputs": {"x": 0.0}, "covariates": {}, "responses": {"y": 5.5}, "relations": {}}, {"id": 2, "point": 2, "inputs": {"x": 0.25}, "covariates": {}, "responses": {"y": 1.25}, "relations": {}}, {"id": 3, "point": 0, "inputs": {"x": 4.0}, "covariates": {}, "responses": {"y": 29.0}, "relations": {}}, {"id": 4, "point": 0, "inputs": {"x": 7.0}, "covariates": {}, "responses": {"y": 44.0}, "relations": {}}], "$salt": "a14a20ffcd058bb20ec780ebbe383030"}]','879915cfdc2cb4852ed05241911d8de5ca6e2cc4085746c14f13ad304157e264',X'EA089E272CCC0E7E4C784F168A016FC4FBE5B45D914C0FF7421EE4D7C5CA645B',X'0A0A0A040102030412020102','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','b7836a256c1188facb2c24c255dbf32dc5bf51f5faeef5e96b39923e2c7ee135');
INSERT INTO "changes" VALUES('33e5ded75378',3,1.79907161115791463853e+09,'[{"kind": "corrected", "observation": 3, "replacement": {"id": 5, "point": 0, "inputs": {"x": 4.0}, "covariates": {}, "responses": {"y": 2.9}, "relations": {}}, "reason": "a slipped decimal point", "$salt": "0857dfdf2d2f78f7be95edf4357a3010"}]','74cb4db7bbe5cd3ffe0d9a954abe28fba73d18d5356cdb61c3ae0af0c871ae1d',X'2E6EFFCE50E45A15CEB522F460EEC29CD9EC2FD01FE6C061B19452E3744411A9',X'0A99010A01052A93014F62736572766174696F6E2035207761732073757270726973696E673A20746865206D6F64656C2067617665207375636820612072656164696E67206C657373207468616E2031206368616E636520696E2031302C3030302E20497420636F756E747320617320746F6C643B20766F6964206F7220636F72726563742069742069662069742069732061206D697374616B652E','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','f4dda06ca1cfbab5c68b5dab54455827966c35ba42d75ee1da7376c4e90be1f1');
INSERT INTO "changes" VALUES('33e5ded75378',4,1.79907161122101855272e+09,'[{"kind": "voided", "observation": 4, "reason": "wrong vial", "$salt": "5e9182bbc417efe47d0bab5d7015a1fb"}]','7a141917c76a097c805984825a0e0b19ffbdb8decb545b4879986b8c987b8573',X'DA9278725009F1225B3E598868184A783242D0840A551573649BCA6C21275151',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','0f4e3eeaa0322fd020717224b8197645baaff580555fbce90a5ff073fc825627');
INSERT INTO "changes" VALUES('33e5ded75378',5,1.79907161122748208048e+09,'[{"kind": "released", "points": [3], "state": "failed", "reason": "clotted", "$salt": "88a5793ddd9ab36021f32e8252d106e6"}]','2ca741f606d866cec09733c2a4b22e778d07e1c74ac872c05cb0e6a11befb76a',X'65773F3A6585D11B87DD871CF33174C30D54FE7A1F743F28A7B56CCBC27AB099',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','a14403d016b7e6f1c92ee7c3f06ac3e342701547652c1522d2f79e03700415b5');
INSERT INTO "changes" VALUES('33e5ded75378',6,1.79907161123947405808e+09,'[{"kind": "narrowed", "input": "x", "min": 0.0, "max": 9.0, "reason": "end stop", "$salt": "e86478655b26f61830277b65820d0b91"}]','5ebb6bd9837b3bf0b7bb12f4d31662b8304a4aa69e7f78bfdfeab84ac35e0c65',X'84D906281C47FCE50C235340AE8916E3E9E6CF6E2E057083D534A83DB166CC33',X'0A2E5374696C6C2070656E64696E672C206F75747369646520746865206E65772072616E67653A20706F696E7420342E','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','b72d4d966ff8fd87b7225c7572dc04aa4636f9f44616538b7ae055a2ff16f374');
INSERT INTO "changes" VALUES('09e87571f40c',1,1.7990716179147465229e+09,'[{"kind": "told", "readings": [], "records": [{"id": 1, "subject": "Ann-1", "kind": "covariates", "time": 0.0, "values": {"WT": 61.125}, "$salt": "18b5eeaeed9204322f73d9b827f52c86"}, {"id": 2, "subject": "Bo-2", "kind": "covariates", "time": 0.0, "values": {"WT": 83.375}, "$salt": "f3807496443fb5dc3efec665ff9326bb"}], "$salt": "988e19132754009dbfd9dd6e1b19655c"}]','b2a157bf8a873bb0e8dc596fe9118dc8636bbeca5bb4e64e9fcc4deb97a433c5',X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','23e74a82011d0504bba85718a7ffe14a8f344279d0875e174fb724c672b8fa88');
INSERT INTO "changes" VALUES('09e87571f40c',2,1.79907161803367900846e+09,'[{"kind": "asked", "points": [{"id": 1, "inputs": {"t": 10.0}, "covariates": {}, "subject": "Ann-1", "$salt": "9b752fa7eda865179b4e56ada0b80f46"}, {"id": 2, "inputs": {"t": 10.0}, "covariates": {}, "subject": "Bo-2", "$salt": "c388e9cd7cb0b1f06d6295fd6ae4880e"}], "now": {"value": null, "$salt": "1abb57f2634763a7c9ea56ee0d64daaf"}, "$salt": "5198bef333abc0f90196f1eda7812d15"}]','b5d23591319ff527d4b780ed879408ac5874f38e207b404e875d03424f71ddcb',X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','4197186b6b8624277607dabb7ef34856760afba80714e35737881e2280d49582');
INSERT INTO "changes" VALUES('09e87571f40c',3,1.799071618052942276e+09,'[{"kind": "told", "readings": [], "records": [{"id": 3, "$seal": "f9614d84b8d18a68b4eccadef1b3d36de8483d9809124554ebd361275530bc73"}], "$salt": "f68a55ba692da5f20a194387a12f3b22"}]','ae48dbfbfc5b43f1e9a368df979744dbdb117446e91451aeb1e65a375853c5ed',X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','1734ee0d2db6f376d41d13b1809b50f22dfaa7688b8efaf1db1ec79369732948');
INSERT INTO "changes" VALUES('09e87571f40c',4,1.79907161810918116576e+09,'[{"kind": "asked", "points": [{"id": 3, "$seal": "c0d037dd7bed60ce29c0318f6f917ff52e26ab586bfc37cb78e8cfe167384a8b"}], "now": {"$seal": "0952a5d7b809288ec6d69d5002ab06659e0967e26e684e7b205328d9de7e9082"}, "$salt": "77755463d56a726629a930c8a60fdb1a"}]','dba10c51af58f018b3fbdd6944720c2a13704b39a9d36f190006df3a010589b2',X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','6a21686e8ed59d521a5d44a6f49fef3263b6d6373fb99715139117dc184d83c6');
INSERT INTO "changes" VALUES('09e87571f40c',5,1.79907161812530350681e+09,'[{"kind": "released", "points": [3], "state": "withdrawn", "reason": {"$seal": "6dd364606a9618866e486d5a0e9ff8ebbc7b3f1017cccffce7ff0bda976957a7"}, "$salt": "b5b7d8a50e0e47b4ec9d6d2a1f0be5a0"}]','90c2ec7fdd7a552c25fb0db82b5b6dfea0bb99e30cc06fb3c93f9dfa82a940c6',X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','a7e42a3db89829d6ec288f935cad673a3b434e6874802e55a7ab77391d9224ff');
INSERT INTO "changes" VALUES('09e87571f40c',6,1.79907161815324187275e+09,'[{"kind": "purged", "whole": false, "points": [3], "observations": [], "records": [3], "subject": "", "reason": "consent withdrawn", "$salt": "ec28461bd4de861d206470f6efc74857"}]','496654d59266dd5f2208991b2b06bbce251ff69756c2f6c9b9b5ee4511b4c72f',X'7075726765',X'0A01031A0103','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','dff31ed5666bf8f91bf921464ffddf81b58785615299903a6aab68ff3308a7a5');
INSERT INTO "changes" VALUES('b42db95ec476',1,1.79907161828161454202e+09,'[{"kind": "told", "readings": [{"id": 1, "point": 0, "inputs": {"x": 1.0}, "covariates": {}, "responses": {"y": 2.0}, "relations": {}}], "$salt": "7eb68ae24999b4953dc6075b8e3eb607"}]','a73c035ff8d0e741491e9d65f0f6f793cd12c66c984c163a3769cce43a54a656',X'C5B6D19CD6A67B53B3E09C9218D60852A847753BC42F27003C729E05094E18DD',X'0A030A0101','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','0823ce223a5e9d2de4b1d0dc0a842aa8f7d17605b18815d827003fc38e1e7131');
INSERT INTO "changes" VALUES('b42db95ec476',2,1.79907161830078983306e+09,'[{"kind": "archived", "reason": "study closed", "$salt": "f63126b7b37c9c20d2b9f8cd678b4971"}]',NULL,X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','401b581a9c92753995b2ba333b3e704d08e721172d62d041bb9215602cc9c515');
INSERT INTO "changes" VALUES('3f0637ec912d',1,1.79907161837156915661e+09,'[{"kind": "told", "$seal": "291e84d0c233164fb2961dd1ed91014c88028ab2d3897c01b3a6ba92dbe62c6e"}]','e69c0527c2869004e0b7f24c2abd1d9d22454d84d1c628a305366ee2e3a60cad',X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','c758ce747508a2c860b3ab0749c55d557987091b918bbc856d71cf99e1ef68f7');
INSERT INTO "changes" VALUES('3f0637ec912d',2,1799071618.38412,'[{"kind": "purged", "whole": true, "points": [], "observations": [], "records": [], "subject": "", "reason": "a trial run", "$salt": "97da884f292a66aa39323f962023045c"}]',NULL,X'',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','b74f72993d7900425ada05b207f9e8606943864f3b147bbbe2556edd2d6333eb');
CREATE TABLE "experiments" (
	id VARCHAR(32) NOT NULL,
	name TEXT NOT NULL,
	spec TEXT NOT NULL,
	created DOUBLE NOT NULL,
	request_id VARCHAR(200),
	request_digest BLOB NOT NULL,
	actor TEXT NOT NULL,
	version TEXT NOT NULL,
	hash VARCHAR(64) NOT NULL,
	project VARCHAR(200) NOT NULL,
	salt VARCHAR(32) NOT NULL,
	seal VARCHAR(64) NOT NULL,
	state VARCHAR(16) NOT NULL,
	purged INTEGER NOT NULL,
	scrubbed INTEGER NOT NULL,
	origin TEXT NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT experiments_request UNIQUE (project, request_id)
);
INSERT INTO "experiments" VALUES('33e5ded75378','line','{"name": "line", "seed": "7", "inputs": [{"name": "x", "min": 0.0, "max": 10.0}], "parameters": [{"name": "a", "text": "normal(0, 2)"}, {"name": "b", "text": "normal(0, 2)"}], "responses": [{"name": "y", "text": "normal(a + b * x, 1)"}]}',1.79907160892993211748e+09,'a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e',X'8A1599C521E162B1E36E0E4E40D0FCC09AF30634A06CDD0DA752933D6DD18E66','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','d27f08395cfa201c19e29961329be904dc7adc33e6ecb8fb340ff3625d3168d7','default','6de2d7dc0d52c5f114f2231bc45d1a53','','open',0,0,'');
INSERT INTO "experiments" VALUES('09e87571f40c','cohort','{"name": "cohort", "inputs": [{"name": "t", "min": 0.0, "max": 10.0}], "covariates": [{"name": "WT", "value": 70.0}], "parameters": [{"name": "mu", "text": "normal(0, 2)"}], "responses": [{"name": "y", "text": "normal(b * t * WT / 70, 1)"}], "design": {"budget": 2}, "individual": [{"name": "b", "text": "normal(mu, 1)"}]}',1.79907161134974908833e+09,'e68ae37e2e56534217f430950cc185e173b1f69309295c909ca45e41b49e0921',X'92CFC4613DDA998FC039BC10776D7B985AA33F85A43C087437945A9442D7EFE4','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','530c5d2a2b3d47cecb85229d31adce6a7d8a3f8336527d8b29a8892c59e11e51','default','bac78b408a755a757e2704064861dfa1','','open',6,6,'');
INSERT INTO "experiments" VALUES('b42db95ec476','archived','{"name": "archived", "inputs": [{"name": "x", "min": 0.0, "max": 10.0}], "parameters": [{"name": "a", "text": "normal(0, 2)"}, {"name": "b", "text": "normal(0, 2)"}], "responses": [{"name": "y", "text": "normal(a + b * x, 1)"}]}',1.79907161824664282804e+09,'94b4891ae0c15745a95071c42c567663e07d262ece0426edeab8e7a302ea1dac',X'B89DC93DFCED254AA4B36C55C16CA5EA4CA8D42D180F12734E2AD9A04A12775B','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','6b0404a810a4290a965db73ae196d80da67cd4664fdf7e207e35dfd0ee42ddc6','default','5bb3cf54b2a97c1abb39bdc3d7a5ea20','','archived',0,0,'');
INSERT INTO "experiments" VALUES('3f0637ec912d','','{}',1.79907161831734752652e+09,'90cda037ca81b011cd8be3f546db7381e9c14c338a9204ab0f8e02ab6fe908c0',X'','local','nextpoint 0.1.0, jax 0.10.2, numpy 2.4.6, scipy 1.17.1','42cbbb909e406e38ca52328e989415b8afc064c39014eb4a1545aad2a89c7611','default','','8db1fc4d6c9fda1aadcf521f0817ebed0d25069f6f240dd7cba9baf98c4e31ba','purged',2,2,'');
CREATE TABLE operations (
	experiment_id VARCHAR(32) NOT NULL,
	id VARCHAR(200) NOT NULL,
	kind VARCHAR(16) NOT NULL,
	request BLOB NOT NULL,
	digest BLOB NOT NULL,
	state VARCHAR(16) NOT NULL,
	created DOUBLE NOT NULL,
	seen DOUBLE NOT NULL,
	doing TEXT NOT NULL,
	progress DOUBLE,
	worker TEXT NOT NULL,
	reply BLOB NOT NULL,
	error_code VARCHAR(32) NOT NULL,
	error TEXT NOT NULL,
	PRIMARY KEY (experiment_id, id),
	FOREIGN KEY(experiment_id) REFERENCES experiments (id)
);
INSERT INTO "operations" VALUES('33e5ded75378','ask','AskRequest',X'',X'6BB1057714BF89A0C6F844694E3BDC8CDA89D26C8470F1A29295982FFD27CFB2','done',1.79907160900303053855e+09,1.79907161099550342558e+09,'Compiling',NULL,'',X'0A470A09080112030A017818010A09080212030A017818010A120803120C0A017811000000000000244018010A120804120C0A0178110000000000002440180131B33953C3C1C41140','','');
CREATE TABLE snapshots (
	experiment_id VARCHAR(32) NOT NULL,
	version VARCHAR(64) NOT NULL,
	arrays BLOB NOT NULL,
	PRIMARY KEY (experiment_id),
	FOREIGN KEY(experiment_id) REFERENCES experiments (id)
);
CREATE TABLE tokens (
	id VARCHAR(16) NOT NULL,
	digest BLOB NOT NULL,
	name TEXT NOT NULL,
	project VARCHAR(200) NOT NULL,
	role VARCHAR(16) NOT NULL,
	created DOUBLE NOT NULL,
	expires DOUBLE,
	revoked DOUBLE,
	PRIMARY KEY (id),
	CONSTRAINT tokens_digest UNIQUE (digest)
);
CREATE INDEX experiments_listing ON experiments (project, created, id);
CREATE INDEX experiments_purged ON experiments (purged);
COMMIT;
