// PouchDB 9, put together from the parts that need no native code.
import http from 'pouchdb-adapter-http';
import memory from 'pouchdb-adapter-memory';
import core from 'pouchdb-core';
import mapreduce from 'pouchdb-mapreduce';
import replication from 'pouchdb-replication';

import { freshName } from './client.js';

export const PouchDB = core.plugin(http).plugin(memory).plugin(mapreduce).plugin(replication);

export const memoryPouch = () => new PouchDB(freshName(), { adapter: 'memory' });
