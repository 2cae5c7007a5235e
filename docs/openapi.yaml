openapi: 3.1.0
info:
  title: Coppice
  version: 0.1.0
  summary: CouchDB 3's HTTP API, and what Coppice adds to it.
  description: |
    A write is on disk before it is answered. Every GET also answers HEAD. A request's body may be chunked or gzipped.

    An *admin* is a server admin. A *database admin* is an admin or someone under `admins` in the database's
    `_security`, and a *member* is a database admin or someone under `members`. Routes below a database are for its
    members unless they say otherwise.

    OpenAPI 3.1 has no COPY method, so that operation is under `x-copy`. `x-refused` lists the paths that exist only to
    say why they are not served.
servers:
  - url: http://127.0.0.1:5984
security: [{ basic: [] }, { cookie: [] }, { jwt: [] }, {}]
tags:
  - { name: databases, description: "A database's life, settings and upkeep" }
  - { name: documents, description: Documents and their attachments }
  - { name: conflicts, description: The conflict inbox }
  - { name: queries, description: "Listings, views and Mango" }
  - { name: functions, description: "Update, show and list functions" }
  - { name: sync, description: "Feeds, what replicators call, and replications" }
  - { name: server, description: "Sessions, settings, statistics and the dashboard" }

x-refused:
  - /_node/{node}/_restart
  - /_nouveau_analyze
  - /_reshard
  - /_reshard/{rest}
  - /_search_analyze
  - /{db}/_design/{ddoc}/_list
  - /{db}/_design/{ddoc}/_list/{function}
  - /{db}/_design/{ddoc}/_nouveau/{index}
  - /{db}/_design/{ddoc}/_nouveau_info/{index}
  - /{db}/_design/{ddoc}/_rewrite
  - /{db}/_design/{ddoc}/_rewrite/{path}
  - /{db}/_design/{ddoc}/_search/{index}
  - /{db}/_design/{ddoc}/_search_disk_size/{index}
  - /{db}/_design/{ddoc}/_search_info/{index}
  - /{db}/_design/{ddoc}/_show
  - /{db}/_design/{ddoc}/_update
  - /{db}/_local
  - /{db}/_nouveau_cleanup
  - /{db}/_partition
  - /{db}/_partition/{partition}/_design/{ddoc}/_search/{index}
  - /{db}/_search_cleanup
  - /{db}/_temp_view

components:
  securitySchemes:
    basic: { type: http, scheme: basic }
    cookie: { type: apiKey, in: cookie, name: AuthSession, description: From `POST /_session` }
    jwt: { type: http, scheme: bearer, bearerFormat: JWT }

  parameters:
    db: &db { name: db, in: path, required: true, description: "A database's name, with `/` as `%2F`", schema: { type: string }, example: hotel }
    docid: &docid { name: docid, in: path, required: true, description: "A document's id, which may be `_design/NAME` or `_local/NAME`", schema: { type: string }, example: "east:room-1" }
    ddoc: &ddoc { name: ddoc, in: path, required: true, description: "A design document's id, without `_design/`", schema: { type: string }, example: desk }
    view: &view { name: view, in: path, required: true, schema: { type: string }, example: beds }
    function: &function { name: function, in: path, required: true, schema: { type: string }, example: card }
    partition: &partition { name: partition, in: path, required: true, description: What ids have before their colon, schema: { type: string }, example: east }
    node: &node { name: node, in: path, required: true, description: "`_local`, or this node's name", schema: { type: string }, example: _local }
    section: &section { name: section, in: path, required: true, schema: { type: string }, example: uuids }

    parent: &parent { name: rev, in: query, description: The revision that this write follows, schema: { type: string }, example: 1-a }
    ifMatch: &ifMatch { name: If-Match, in: header, description: The same as `rev`, schema: { type: string } }
    ifNoneMatch: &ifNoneMatch { name: If-None-Match, in: header, description: The ETag of an earlier reply, schema: { type: string } }
    rev: &rev { name: rev, in: query, description: A revision other than the winner, schema: { type: string } }
    batch: &batch { name: batch, in: query, description: "Answer 202, also to a conflict", schema: { const: ok } }
    revs: &revs { name: revs, in: query, description: Add `_revisions`, schema: { type: boolean } }
    latest: &latest { name: latest, in: query, description: Give the leaves below a superseded revision, schema: { type: boolean } }
    attachments: &attachments { name: attachments, in: query, description: Give attachments' bytes in place of stubs, schema: { type: boolean } }
    conflicts: &conflicts { name: conflicts, in: query, description: Add `_conflicts` to documents, schema: { type: boolean } }
    includeDocs: &includeDocs { name: include_docs, in: query, description: Add each row's document, schema: { type: boolean } }
    limit: &limit { name: limit, in: query, description: The most rows to give, schema: { type: integer, minimum: 0 } }
    skip: &skip { name: skip, in: query, description: Rows to pass over first, schema: { type: integer, minimum: 0 } }
    descending: &descending { name: descending, in: query, schema: { type: boolean } }
    key: &key { name: key, in: query, description: Only rows with this key, content: { application/json: { schema: {} } } }
    keys: &keys { name: keys, in: query, description: The rows of each of these keys in turn, content: { application/json: { schema: { type: array } } } }
    startKey: &startKey { name: start_key, in: query, description: Also `startkey`, content: { application/json: { schema: {} } } }
    endKey: &endKey { name: end_key, in: query, description: Also `endkey`, content: { application/json: { schema: {} } } }
    inclusiveEnd: &inclusiveEnd { name: inclusive_end, in: query, schema: { type: boolean, default: true } }
    updateSeq: &updateSeq { name: update_seq, in: query, description: Add the sequence that the result covers, schema: { type: boolean } }
    live: &live { name: feed, in: query, description: "`eventsource` makes a live query, which sends the result whenever it changes", schema: { enum: [normal, eventsource] } }
    feed: &feed { name: feed, in: query, schema: { enum: [normal, longpoll, continuous, eventsource], default: normal } }
    since: &since { name: since, in: query, description: "A sequence, `0` or `now`", schema: { type: string } }
    timeout: &timeout { name: timeout, in: query, description: Milliseconds without a row after which a live feed ends, schema: { type: integer, default: 60000 } }
    heartbeat: &heartbeat { name: heartbeat, in: query, description: Milliseconds of silence after which a newline is sent. It overrides `timeout`, schema: { type: integer } }
    next: &next { name: next, in: query, description: A path on this server to redirect to, schema: { type: string } }

  responses:
    Error: &error
      description: "400 a malformed request, 401 not signed in, 403 not allowed, 404 missing, 409 a conflict, 412 a failed precondition, 413 past a limit, 415 a wrong Content-Type, 503 overloaded"
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    Ok: &ok
      description: Done
      content: { application/json: { schema: { type: object, required: [ok], properties: { ok: { const: true } } } } }
    Saved: &saved
      description: The new revision is on disk
      content: { application/json: { schema: { $ref: "#/components/schemas/Saved" } } }
    Batched: &batched
      description: With `batch=ok`
      content: { application/json: { schema: { type: object, required: [ok, id], properties: { ok: { const: true }, id: { type: string } } } } }
    Conflict: &conflict
      description: The revision named is not a leaf, and nothing was saved
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    NotModified: &notModified
      description: The ETag in `If-None-Match` still holds
    FromScript: &fromScript
      description: What the function gives, which may also set another status
      content: { "*/*": {} }

  schemas:
    Error:
      type: object
      required: [error, reason]
      properties:
        error: { type: string, examples: [not_found] }
        reason: { type: string }
    Rev: { type: string, pattern: "^[0-9]+-.+$", description: A generation and a hash }
    Revs: { type: array, items: { $ref: "#/components/schemas/Rev" } }
    RevsById: { type: object, additionalProperties: { $ref: "#/components/schemas/Revs" } }
    Sequence: { type: string, description: A place in a feed. Treat it as opaque }
    Strings: { type: array, items: { type: string } }
    Selector: { type: object, description: A Mango selector }
    Saved:
      type: object
      required: [ok, id, rev]
      properties: { ok: { const: true }, id: { type: string }, rev: { $ref: "#/components/schemas/Rev" } }
    Refusal:
      type: object
      required: [id, error, reason]
      properties: { id: { type: string }, rev: { type: string }, error: { type: string }, reason: { type: string } }
    Document:
      type: object
      description: Any JSON object. Names that start with `_` are reserved
      properties:
        _id: { type: string }
        _rev: { $ref: "#/components/schemas/Rev" }
        _deleted: { type: boolean }
        _attachments: { type: object, additionalProperties: { $ref: "#/components/schemas/Attachment" } }
        _revisions:
          type: object
          description: The history, newest first
          required: [start, ids]
          properties: { start: { type: integer }, ids: { $ref: "#/components/schemas/Strings" } }
        _conflicts: { $ref: "#/components/schemas/Revs" }
        _deleted_conflicts: { $ref: "#/components/schemas/Revs" }
        _revs_info:
          type: array
          items: { type: object, properties: { rev: { type: string }, status: { enum: [available, missing, deleted] } } }
    Attachment:
      type: object
      description: It has one of `data`, `stub` and `follows`
      properties:
        content_type: { type: string }
        data: { type: string, contentEncoding: base64 }
        stub: { const: true }
        follows: { const: true, description: The bytes are a later part of a multipart body }
        length: { type: integer }
        digest: { type: string }
        revpos: { type: integer, description: The generation that added it }
    DatabaseInfo:
      type: object
      required: [db_name, doc_count, doc_del_count, update_seq, purge_seq, instance_start_time, sizes, props]
      properties:
        db_name: { type: string }
        doc_count: { type: integer }
        doc_del_count: { type: integer }
        update_seq: { $ref: "#/components/schemas/Sequence" }
        purge_seq: { $ref: "#/components/schemas/Sequence" }
        instance_start_time: { type: string }
        access_backlog: { type: integer, description: "For admins, the changes that a new `document_access` function has yet to index" }
        compact_running: { type: boolean }
        sizes: { $ref: "#/components/schemas/Sizes" }
        props: { type: object, properties: { partitioned: { type: boolean } } }
    Sizes:
      type: object
      description: In bytes
      properties: { file: { type: integer }, active: { type: integer }, external: { type: integer } }
    DatabaseInfos:
      type: array
      items:
        type: object
        required: [key]
        properties: { key: { type: string }, info: { $ref: "#/components/schemas/DatabaseInfo" }, conflict_count: { type: integer }, error: { type: string } }
    Security:
      type: object
      properties:
        admins: { $ref: "#/components/schemas/People" }
        members: { $ref: "#/components/schemas/People" }
        document_access: { type: string, description: "A function that calls `read` and `write` with who may use each document" }
    People:
      type: object
      properties: { names: { $ref: "#/components/schemas/Strings" }, roles: { $ref: "#/components/schemas/Strings" } }
    Conflict:
      type: object
      required: [id, revs, reason]
      properties:
        id: { type: string }
        revs: { $ref: "#/components/schemas/Revs", description: "The live leaves, the winner first" }
        reason: { enum: [no_rule, clash, missing_base, missing_history, refused, pending] }
        fields: { $ref: "#/components/schemas/Strings" }
        missing: { $ref: "#/components/schemas/Revs" }
        message: { type: string }
    ViewQuery:
      type: object
      description: The options of the GET
      properties:
        key: {}
        keys: { type: array }
        start_key: {}
        end_key: {}
        start_key_doc_id: { type: string }
        end_key_doc_id: { type: string }
        inclusive_end: { type: boolean }
        descending: { type: boolean }
        skip: { type: integer }
        limit: { type: integer }
        reduce: { type: boolean }
        group: { type: boolean }
        group_level: { type: integer }
        include_docs: { type: boolean }
        conflicts: { type: boolean }
        attachments: { type: boolean }
        update: { enum: [true, false, lazy] }
        update_seq: { type: boolean }
        sorted: { type: boolean }
    Rows:
      type: object
      required: [rows]
      properties:
        total_rows: { type: [integer, "null"] }
        offset: { type: [integer, "null"] }
        update_seq: { $ref: "#/components/schemas/Sequence" }
        rows:
          type: array
          items:
            type: object
            required: [key]
            properties:
              id: { type: string }
              key: {}
              value: {}
              doc: { oneOf: [{ $ref: "#/components/schemas/Document" }, { type: "null" }] }
              error: { type: string }
    MangoQuery:
      type: object
      required: [selector]
      properties:
        selector: { $ref: "#/components/schemas/Selector" }
        fields: { $ref: "#/components/schemas/Strings" }
        sort: { type: array, items: { type: [string, object] } }
        limit: { type: integer, default: 25 }
        skip: { type: integer }
        bookmark: { type: string }
        use_index: { type: [string, array], items: { type: string } }
        conflicts: { type: boolean }
        update: { type: boolean, default: true }
        execution_stats: { type: boolean }
    MangoIndex:
      type: object
      required: [ddoc, name, type, def]
      properties: { ddoc: { type: [string, "null"] }, name: { type: string }, type: { enum: [json, special] }, def: { type: object } }
    Changes:
      type: object
      required: [results, last_seq, pending]
      properties:
        last_seq: { $ref: "#/components/schemas/Sequence" }
        pending: { type: integer }
        results:
          type: array
          items:
            type: object
            required: [seq, id, changes]
            properties:
              seq: { type: [string, "null"] }
              id: { type: string }
              changes: { type: array, items: { type: object, required: [rev], properties: { rev: { $ref: "#/components/schemas/Rev" } } } }
              deleted: { const: true }
              doc: { $ref: "#/components/schemas/Document" }
    Endpoint:
      description: A local database's name, a URL, or an object
      type: [string, object]
      required: [url]
      properties:
        url: { type: string }
        auth: { type: object, properties: { basic: { type: object, properties: { username: { type: string }, password: { type: string } } } } }
        headers: { type: object, additionalProperties: { type: string } }
        trusted_roots: { type: string, description: PEM certificates to trust in place of the system's }
        pinned_keys: { type: string, description: "`sha256//BASE64`, joined by `;`" }
        stream: { type: boolean, default: true, description: "`false` keeps to CouchDB's protocol" }
    Replication:
      type: object
      description: Also the form of a document in `_replicator`
      properties:
        source: { $ref: "#/components/schemas/Endpoint" }
        target: { $ref: "#/components/schemas/Endpoint" }
        continuous: { type: boolean }
        create_target: { type: boolean }
        create_target_params: { type: object }
        doc_ids: { $ref: "#/components/schemas/Strings" }
        selector: { $ref: "#/components/schemas/Selector" }
        filter: { type: string }
        query_params: { type: object }
        winning_revs_only: { type: boolean }
        lazy_attachments: { type: boolean }
        since_seq: { $ref: "#/components/schemas/Sequence" }
        retry_refused: { type: boolean, description: Start by sending refused revisions again }
        keep_withdrawn: { type: boolean, description: Keep local documents that the user may no longer see }
        use_checkpoints: { type: boolean, default: true }
        proxy: { type: string }
        source_proxy: { type: string }
        target_proxy: { type: string }
        worker_batch_size: { type: integer, default: 1000 }
        http_connections: { type: integer, default: 8 }
        checkpoint_interval: { type: integer, default: 5000 }
        connection_timeout: { type: integer, default: 60000 }
        retries_per_request: { type: integer, default: 8 }
        cancel: { type: boolean, description: "Stop the job that `replication_id` names, or that the rest describes" }
        replication_id: { type: string }
    JobInfo:
      type: [object, "null"]
      properties:
        error: { type: string }
        docs_read: { type: integer }
        docs_written: { type: integer }
        docs_purged: { type: integer }
        doc_write_failures: { type: integer }
        changes_pending: { type: [integer, "null"] }
        refused: { type: array, items: { $ref: "#/components/schemas/Refusal" } }
    Job:
      type: object
      required: [id, source, target, info, history, start_time]
      properties:
        id: { type: string }
        database: { type: [string, "null"] }
        doc_id: { type: [string, "null"] }
        source: { type: string }
        target: { type: string }
        user: { type: [string, "null"] }
        info: { $ref: "#/components/schemas/JobInfo" }
        history: { type: array, items: { type: object, properties: { timestamp: { type: string }, type: { type: string }, reason: { type: string } } } }
        start_time: { type: string }
    JobDocument:
      type: object
      required: [database, doc_id, state]
      properties:
        database: { type: string }
        doc_id: { type: string }
        id: { type: [string, "null"] }
        source: { type: [string, "null"] }
        target: { type: [string, "null"] }
        state: { enum: [pending, running, crashing, completed, failed] }
        info: { $ref: "#/components/schemas/JobInfo" }
        error_count: { type: integer }
        start_time: { type: string }
        last_updated: { type: string }
    JobDocuments:
      type: object
      required: [total_rows, offset, docs]
      properties:
        total_rows: { type: integer }
        offset: { type: integer }
        docs: { type: array, items: { $ref: "#/components/schemas/JobDocument" } }
    Rejected:
      $ref: "#/components/schemas/Refusal"
      type: object
      required: [key, user, rev, time, bytes]
      properties:
        key: { type: string }
        user: { type: [string, "null"] }
        roles: { $ref: "#/components/schemas/Strings" }
        deleted: { type: boolean }
        time: { type: string, format: date-time }
        bytes: { type: integer }
        doc: { $ref: "#/components/schemas/Document" }
    Positions:
      type: object
      description: A mirror's map of its source's sequences
      properties:
        logs: { $ref: "#/components/schemas/Strings" }
        marks: { type: array, items: { type: object, properties: { seq: {}, needs: { type: array, items: { type: integer } }, rows: { type: integer } } } }
        source_seq: {}
    ConfigSection: { type: object, additionalProperties: { type: string } }

paths:
  /{db}:
    parameters: [*db]
    get:
      tags: [databases]
      operationId: getDatabase
      summary: Counts, sizes and the latest sequence
      responses:
        "200": { description: The database, content: { application/json: { schema: { $ref: "#/components/schemas/DatabaseInfo" } } } }
        default: *error
    put:
      tags: [databases]
      operationId: createDatabase
      summary: Create a database (admin)
      description: A name starts with a lower-case letter, and has up to 238 of `a-z 0-9 _ $ ( ) + - /`. It is for admins alone until its `_security` says otherwise.
      parameters:
        - { name: partitioned, in: query, description: "Ids take the form `partition:key`", schema: { type: boolean } }
      responses: { "201": *ok, default: *error }
    delete:
      tags: [databases]
      operationId: deleteDatabase
      summary: Delete a database (admin)
      responses: { "200": *ok, default: *error }
    post:
      tags: [documents]
      operationId: postDocument
      summary: Write a document, with a random id if it has none
      parameters: [*batch]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Document" }, example: { _id: "east:room-3", beds: 1 } } }
      responses: { "201": *saved, "202": *batched, "409": *conflict, default: *error }
  /{db}/_security:
    parameters: [*db]
    get:
      tags: [databases]
      operationId: getSecurity
      summary: Who may use the database
      responses:
        "200": { description: The security object, content: { application/json: { schema: { $ref: "#/components/schemas/Security" } } } }
        default: *error
    put:
      tags: [databases]
      operationId: putSecurity
      summary: Say who may use the database (database admin)
      description: Where `members` names nobody, everyone is a member.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Security" }, example: { members: { roles: [staff] } } } }
      responses: { "200": *ok, default: *error }
  /{db}/_revs_limit:
    parameters: [*db]
    get:
      tags: [databases]
      operationId: getRevsLimit
      summary: How many ancestors of each leaf are remembered
      responses: &limitReplies
        "200": { description: The limit, content: { application/json: { schema: { type: integer } } } }
        default: *error
    put:
      tags: [databases]
      operationId: putRevsLimit
      summary: Set how many ancestors are remembered (database admin)
      requestBody: &limitBody
        required: true
        content: { application/json: { schema: { type: integer, minimum: 1 }, example: 1000 } }
      responses: { "200": *ok, default: *error }
  /{db}/_purged_infos_limit:
    parameters: [*db]
    get:
      tags: [databases]
      operationId: getPurgedInfosLimit
      summary: How many purges are remembered for indexes to follow (admin)
      responses: *limitReplies
    put:
      tags: [databases]
      operationId: putPurgedInfosLimit
      summary: Set how many purges are remembered (admin)
      requestBody: *limitBody
      responses: { "200": *ok, default: *error }
  /{db}/_purge:
    parameters: [*db]
    post:
      tags: [databases]
      operationId: purge
      summary: Remove leaves with no tombstone (admin)
      requestBody: &revsByIdBody
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/RevsById" }, example: { "east:room-1": [1-a, 2-z] } } }
      responses:
        "201":
          description: What was removed
          content: { application/json: { schema: { type: object, required: [purged], properties: { purged: { $ref: "#/components/schemas/RevsById" } } } } }
        default: *error
  /{db}/_compact:
    parameters: [*db]
    post:
      tags: [databases]
      operationId: compact
      summary: Drop old bodies now (database admin)
      requestBody: &emptyBody
        description: Only the Content-Type matters
        required: true
        content: { application/json: { schema: { type: object }, example: {} } }
      responses: { "202": *ok, default: *error }
  /{db}/_compact/{ddoc}:
    parameters: [*db, *ddoc]
    post:
      tags: [databases]
      operationId: compactViews
      summary: Free the space of an index's replaced rows (database admin)
      requestBody: *emptyBody
      responses: { "202": *ok, default: *error }
  /{db}/_view_cleanup:
    parameters: [*db]
    post:
      tags: [databases]
      operationId: cleanUpViews
      summary: Remove the indexes that nothing defines (database admin)
      responses: { "202": *ok, default: *error }
  /{db}/_check:
    parameters: [*db]
    post:
      tags: [databases]
      operationId: check
      summary: Verify the database and its indexes (database admin)
      requestBody: *emptyBody
      responses:
        "200":
          description: A newline for each percent done, and then the report
          content:
            application/json:
              schema:
                type: object
                required: [ok, documents, fault_count, faults]
                properties:
                  ok: { type: boolean }
                  documents: { type: integer }
                  revisions: { type: integer }
                  attachments: { type: integer }
                  attachments_elsewhere: { type: integer }
                  indexes: { type: integer }
                  fault_count: { type: integer }
                  faults: { type: array, items: { type: object, properties: { part: { type: string }, id: { type: string }, problem: { type: string } } } }
        default: *error
  /{db}/_partition/{partition}:
    parameters: [*db, *partition]
    get:
      tags: [databases]
      operationId: getPartition
      summary: Counts and sizes of one partition
      responses:
        "200":
          description: The partition
          content:
            application/json:
              schema:
                type: object
                required: [db_name, partition, doc_count, doc_del_count, sizes]
                properties: { db_name: { type: string }, partition: { type: string }, doc_count: { type: integer }, doc_del_count: { type: integer }, sizes: { $ref: "#/components/schemas/Sizes" } }
        default: *error
  /{db}/_shards:
    parameters: [*db]
    get:
      tags: [databases]
      operationId: getShards
      summary: The database's one shard
      responses:
        "200":
          description: Nodes by range
          content: { application/json: { schema: { type: object, required: [shards], properties: { shards: { type: object, additionalProperties: { $ref: "#/components/schemas/Strings" } } } } } }
        default: *error
  /{db}/_shards/{docid}:
    parameters: [*db, *docid]
    get:
      tags: [databases]
      operationId: getShardOfDocument
      summary: The shard that holds a document
      responses:
        "200":
          description: The shard
          content: { application/json: { schema: { type: object, required: [range, nodes], properties: { range: { type: string }, nodes: { $ref: "#/components/schemas/Strings" } } } } }
        default: *error
  /{db}/_sync_shards:
    parameters: [*db]
    post:
      tags: [databases]
      operationId: syncShards
      summary: Nothing, since there is one shard (admin)
      responses: { "202": *ok, default: *error }

  /{db}/{docid}:
    parameters: [*db, *docid]
    get:
      tags: [documents]
      operationId: getDocument
      summary: Read a document's winner, or other revisions
      parameters:
        - *rev
        - { name: open_revs, in: query, description: "`all` for every leaf, or a JSON array of revisions", schema: { type: string } }
        - *latest
        - *revs
        - *conflicts
        - { name: deleted_conflicts, in: query, description: Add `_deleted_conflicts`, schema: { type: boolean } }
        - { name: revs_info, in: query, description: Add `_revs_info`, schema: { type: boolean } }
        - { name: meta, in: query, description: "`conflicts`, `deleted_conflicts` and `revs_info` together", schema: { type: boolean }, example: true }
        - { name: local_seq, in: query, description: Add `_local_seq`, schema: { type: boolean } }
        - *attachments
        - { name: atts_since, in: query, description: Give the bytes of attachments that changed since these revisions, content: { application/json: { schema: { $ref: "#/components/schemas/Revs" } } } }
        - *ifNoneMatch
      responses:
        "200":
          description: The document, or with `open_revs` a list. Multipart, if `Accept` allows it, with `open_revs` or `attachments`
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Document"
                  - { type: array, items: { type: object, properties: { ok: { $ref: "#/components/schemas/Document" }, missing: { $ref: "#/components/schemas/Rev" } } } }
            multipart/mixed: {}
            multipart/related: {}
        "304": *notModified
        default: *error
    put:
      tags: [documents]
      operationId: putDocument
      summary: Write a document
      description: An update names its parent in `_rev`, `rev` or `If-Match`. Design documents take a database admin.
      parameters:
        - *parent
        - *ifMatch
        - *batch
        - { name: new_edits, in: query, description: "`false` stores a replicated revision under its own id", schema: { type: boolean, default: true } }
      requestBody:
        required: true
        content:
          application/json: { schema: { $ref: "#/components/schemas/Document" }, example: { beds: 3 } }
          multipart/related: {}
      responses: { "200": *saved, "201": *saved, "202": *batched, "409": *conflict, default: *error }
    delete:
      tags: [documents]
      operationId: deleteDocument
      summary: Write a tombstone
      parameters: [*parent, *ifMatch]
      responses: { "200": *saved, "409": *conflict, default: *error }
    post:
      tags: [documents]
      operationId: postForm
      summary: Attach files from a browser's form
      parameters:
        - { name: Referer, in: header, required: true, description: A page of this server, schema: { type: string } }
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                _rev: { $ref: "#/components/schemas/Rev" }
                _doc: { type: string, description: The document as JSON }
                _attachments: { type: array, items: { type: string, contentMediaType: application/octet-stream } }
      responses: { "201": *saved, "409": *conflict, default: *error }
    x-copy:
      tags: [documents]
      operationId: copyDocument
      summary: Copy a document, with its attachments
      parameters:
        - *rev
        - { name: Destination, in: header, required: true, description: "An escaped id, and then `?rev=REV` if it exists", schema: { type: string }, example: "east:room-3" }
      responses: { "201": *saved, "409": *conflict, default: *error }
  /{db}/{docid}/{name}:
    parameters:
      - *db
      - *docid
      - { name: name, in: path, required: true, description: The attachment's name. It may hold slashes, schema: { type: string }, example: note.txt }
    get:
      tags: [documents]
      operationId: getAttachment
      summary: Read an attachment
      parameters:
        - *rev
        - *ifNoneMatch
        - { name: Range, in: header, description: Up to 32 ranges of bytes, schema: { type: string } }
        - { name: If-Range, in: header, description: The ETag for which the ranges hold, schema: { type: string } }
      responses:
        "200": { description: The bytes, content: { "*/*": {} } }
        "206": { description: The ranges, content: { "*/*": {} } }
        "304": *notModified
        default: *error
    put:
      tags: [documents]
      operationId: putAttachment
      summary: Add or replace an attachment
      parameters:
        - *parent
        - *ifMatch
        - { name: Content-MD5, in: header, description: "In base64, to be checked", schema: { type: string } }
      requestBody: { required: true, content: { text/plain: { example: Faces the sea. }, "*/*": {} } }
      responses: { "201": *saved, "409": *conflict, default: *error }
    delete:
      tags: [documents]
      operationId: deleteAttachment
      summary: Remove an attachment
      parameters: [*parent, *ifMatch]
      responses: { "200": *saved, "409": *conflict, default: *error }
  /{db}/_bulk_docs:
    parameters: [*db]
    post:
      tags: [documents]
      operationId: bulkDocs
      summary: Write many documents in one commit
      description: Each can be refused alone. A malformed or oversized one fails the whole request.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [docs]
              properties:
                docs: { type: array, maxItems: 500000, items: { $ref: "#/components/schemas/Document" } }
                new_edits: { type: boolean, default: true }
            example: { docs: [{ _id: "east:room-3", beds: 1 }, { _id: "east:room-1", beds: 1 }] }
      responses:
        "201":
          description: 'A result for each document, in order. With `"new_edits": false`, only the failures'
          content: { application/json: { schema: { type: array, items: { oneOf: [{ $ref: "#/components/schemas/Saved" }, { $ref: "#/components/schemas/Refusal" }] } } } }
        default: *error
  /{db}/_bulk_get:
    parameters: [*db]
    post:
      tags: [documents]
      operationId: bulkGet
      summary: Read many revisions
      parameters: [*revs, *latest, *attachments]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [docs]
              properties:
                docs:
                  type: array
                  items:
                    type: object
                    required: [id]
                    properties:
                      id: { type: string }
                      rev: { $ref: "#/components/schemas/Rev", description: "Without it, every leaf" }
                      atts_since: { $ref: "#/components/schemas/Revs" }
            example: { docs: [{ id: "east:room-2" }, { id: "east:room-1", rev: 9-z }] }
      responses:
        "200":
          description: A result for each entry, in order
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results:
                    type: array
                    items:
                      type: object
                      required: [id, docs]
                      properties:
                        id: { type: string }
                        docs: { type: array, items: { type: object, properties: { ok: { $ref: "#/components/schemas/Document" }, error: { $ref: "#/components/schemas/Refusal" } } } }
            multipart/mixed: {}
        default: *error

  /{db}/_conflicts:
    parameters: [*db]
    get:
      tags: [conflicts]
      operationId: listConflicts
      summary: The documents in conflict, by id
      parameters:
        - *startKey
        - { name: limit, in: query, schema: { type: integer, default: 100, maximum: 1000 } }
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [total_rows, rows]
                properties:
                  total_rows: { type: integer }
                  rows: { type: array, items: { $ref: "#/components/schemas/Conflict" } }
                  next: { type: [string, "null"], description: The `start_key` of the next page }
        default: *error
  /{db}/_conflicts/{docid}:
    parameters: &conflictPath
      - *db
      - { name: docid, in: path, required: true, schema: { type: string }, example: "east:room-2" }
    get:
      tags: [conflicts]
      operationId: getConflict
      summary: A conflict's sides beside their ancestor
      responses:
        "200":
          description: The conflict
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Conflict"
                type: object
                required: [sides, ancestor, differences]
                properties:
                  sides: { type: array, items: { $ref: "#/components/schemas/Document" } }
                  ancestor: { oneOf: [{ $ref: "#/components/schemas/Document" }, { type: "null" }] }
                  differences:
                    type: array
                    items: { type: object, required: [field, sides], properties: { field: { type: string }, ancestor: {}, sides: { type: object, description: Values by revision } } }
        default: *error
    post:
      tags: [conflicts]
      operationId: resolveConflict
      summary: Resolve a conflict in one commit
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [revs]
              properties:
                revs: { $ref: "#/components/schemas/Revs", description: The live leaves that you saw }
                pick: { $ref: "#/components/schemas/Rev", description: The side to keep }
                doc: { $ref: "#/components/schemas/Document", description: Or the content to save }
            example: { revs: [2-c, 2-b], pick: 2-b }
      responses: { "201": *saved, "409": *conflict, default: *error }
  /{db}/_conflicts/{docid}/_draft:
    parameters: *conflictPath
    post:
      tags: [conflicts]
      operationId: draftResolution
      summary: Put a resolution together field by field, and save nothing
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, properties: { take: { type: object, description: "A side's revision, or `rule`, for any of the differing fields", additionalProperties: { type: string } } } }
            example: { take: { beds: 2-b } }
      responses:
        "200":
          description: A body with which to resolve the conflict
          content:
            application/json:
              schema:
                type: object
                required: [revs, doc, fields]
                properties:
                  revs: { $ref: "#/components/schemas/Revs" }
                  doc: { $ref: "#/components/schemas/Document" }
                  fields:
                    type: array
                    items: { type: object, required: [field, take], properties: { field: { type: string }, take: { type: string }, changed: { $ref: "#/components/schemas/Revs" }, clash: { type: boolean }, merged: { description: What the merge rule makes of both changes } } }
        default: *error
  /{db}/_tree/{docid}:
    parameters: *conflictPath
    get:
      tags: [conflicts]
      operationId: getTree
      summary: A document's revision tree, with its winner and merges
      responses:
        "200":
          description: The tree
          content:
            application/json:
              schema:
                type: object
                required: [id, winner, reason, revisions]
                properties:
                  id: { type: string }
                  winner: { $ref: "#/components/schemas/Rev" }
                  reason: { enum: [only_leaf, deleted, generation, hash], description: Why the runner-up loses }
                  revisions:
                    type: array
                    description: The leaves in winning order, then their ancestors
                    items:
                      type: object
                      required: [rev, available]
                      properties:
                        rev: { $ref: "#/components/schemas/Rev" }
                        parent: { $ref: "#/components/schemas/Rev" }
                        available: { type: boolean, description: Its body can be read }
                        leaf: { const: true }
                        deleted: { const: true }
                        merge: { const: true }
                        merged: { $ref: "#/components/schemas/Rev", description: The other side that a merge took in }
                        loses_by: { enum: [deleted, generation, hash] }
        default: *error

  /{db}/_all_docs:
    parameters: [*db]
    get:
      tags: [queries]
      operationId: getAllDocs
      summary: Documents by id
      parameters: &listingParameters [*key, *keys, *startKey, *endKey, *inclusiveEnd, *descending, *skip, *limit, *includeDocs, *conflicts, *attachments, *updateSeq]
      responses: &rowsReplies
        "200": { description: The rows, content: { application/json: { schema: { $ref: "#/components/schemas/Rows" } } } }
        default: *error
    post:
      tags: [queries]
      operationId: postAllDocs
      summary: The same, with the options in the body
      requestBody: &queryBody
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/ViewQuery" }, example: { limit: 10 } } }
      responses: *rowsReplies
  /{db}/_all_docs/queries:
    parameters: [*db]
    post:
      tags: [queries]
      operationId: postAllDocsQueries
      summary: Several such queries at once
      requestBody: &queriesBody
        required: true
        content:
          application/json:
            schema: { type: object, required: [queries], properties: { queries: { type: array, maxItems: 10000, items: { $ref: "#/components/schemas/ViewQuery" } } } }
            example: { queries: [{ limit: 1 }, { skip: 1 }] }
      responses: &queriesReplies
        "200":
          description: A result for each query
          content: { application/json: { schema: { type: object, required: [results], properties: { results: { type: array, items: { $ref: "#/components/schemas/Rows" } } } } } }
        default: *error
  /{db}/_design_docs:
    parameters: [*db]
    get:
      tags: [queries]
      operationId: getDesignDocs
      summary: Design documents by id
      parameters: *listingParameters
      responses: *rowsReplies
    post:
      tags: [queries]
      operationId: postDesignDocs
      summary: The same, with the options in the body
      requestBody: *queryBody
      responses: *rowsReplies
  /{db}/_design_docs/queries:
    parameters: [*db]
    post:
      tags: [queries]
      operationId: postDesignDocsQueries
      summary: Several such queries at once
      requestBody: *queriesBody
      responses: *queriesReplies
  /{db}/_local_docs:
    parameters: [*db]
    get:
      tags: [queries]
      operationId: getLocalDocs
      summary: Local documents by id
      parameters: *listingParameters
      responses: *rowsReplies
    post:
      tags: [queries]
      operationId: postLocalDocs
      summary: The same, with the options in the body
      requestBody: *queryBody
      responses: *rowsReplies
  /{db}/_local_docs/queries:
    parameters: [*db]
    post:
      tags: [queries]
      operationId: postLocalDocsQueries
      summary: Several such queries at once
      requestBody: *queriesBody
      responses: *queriesReplies
  /{db}/_partition/{partition}/_all_docs:
    parameters: [*db, *partition]
    get:
      tags: [queries]
      operationId: getPartitionDocs
      summary: A partition's documents by id
      parameters: *listingParameters
      responses: *rowsReplies
    post:
      tags: [queries]
      operationId: postPartitionDocs
      summary: The same, with the options in the body
      requestBody: *queryBody
      responses: *rowsReplies
  /{db}/_partition/{partition}/_all_docs/queries:
    parameters: [*db, *partition]
    post:
      tags: [queries]
      operationId: postPartitionDocsQueries
      summary: Several such queries at once
      requestBody: *queriesBody
      responses: *queriesReplies
  /{db}/_design/{ddoc}/_view/{view}:
    parameters: [*db, *ddoc, *view]
    get:
      tags: [queries]
      operationId: getView
      summary: Query a view
      parameters: &viewParameters
        - *key
        - *keys
        - *startKey
        - *endKey
        - { name: start_key_doc_id, in: query, description: Where to start among the rows of `start_key`. Also `startkey_docid`, schema: { type: string } }
        - { name: end_key_doc_id, in: query, description: Where to end among the rows of `end_key`. Also `endkey_docid`, schema: { type: string } }
        - *inclusiveEnd
        - *descending
        - *skip
        - *limit
        - { name: reduce, in: query, schema: { type: boolean, default: true } }
        - { name: group, in: query, description: A reduction for each key, schema: { type: boolean }, example: true }
        - { name: group_level, in: query, description: A reduction for each first N elements of array keys, schema: { type: integer, minimum: 0 } }
        - *includeDocs
        - *conflicts
        - *attachments
        - { name: update, in: query, description: "`false` and `lazy` answer from the index as it stands", schema: { type: string, enum: ["true", "false", lazy], default: "true" } }
        - *updateSeq
        - { name: sorted, in: query, description: "`false` leaves out `total_rows` and `offset`", schema: { type: boolean, default: true } }
        - *live
      responses: &viewReplies
        "200": { description: The rows, content: { application/json: { schema: { $ref: "#/components/schemas/Rows" } }, text/event-stream: {} } }
        default: *error
    post:
      tags: [queries]
      operationId: postView
      summary: The same, with the options in the body
      parameters: [*live]
      requestBody: *queryBody
      responses: *viewReplies
  /{db}/_design/{ddoc}/_view/{view}/queries:
    parameters: [*db, *ddoc, *view]
    post:
      tags: [queries]
      operationId: postViewQueries
      summary: Several such queries at once
      requestBody: *queriesBody
      responses: *queriesReplies
  /{db}/_partition/{partition}/_design/{ddoc}/_view/{view}:
    parameters: [*db, *partition, *ddoc, *view]
    get:
      tags: [queries]
      operationId: getPartitionView
      summary: Query a view in one partition
      parameters: *viewParameters
      responses: *viewReplies
    post:
      tags: [queries]
      operationId: postPartitionView
      summary: The same, with the options in the body
      parameters: [*live]
      requestBody: *queryBody
      responses: *viewReplies
  /{db}/_partition/{partition}/_design/{ddoc}/_view/{view}/queries:
    parameters: [*db, *partition, *ddoc, *view]
    post:
      tags: [queries]
      operationId: postPartitionViewQueries
      summary: Several such queries at once
      requestBody: *queriesBody
      responses: *queriesReplies
  /{db}/_design/{ddoc}/_info:
    parameters: [*db, *ddoc]
    get:
      tags: [queries]
      operationId: getDesignInfo
      summary: The state of a design document's index
      responses:
        "200":
          description: The index
          content:
            application/json:
              schema:
                type: object
                required: [name, view_index]
                properties:
                  name: { type: string }
                  view_index: { type: object, properties: { signature: { type: string }, update_seq: { type: integer }, updater_running: { type: boolean }, sizes: { $ref: "#/components/schemas/Sizes" } } }
        default: *error
  /{db}/_builds:
    parameters: [*db]
    get:
      tags: [queries]
      operationId: getBuilds
      summary: The indexes that are being built (database admin)
      responses:
        "200":
          description: The builds
          content:
            application/json:
              schema:
                type: object
                required: [builds]
                properties:
                  builds: { type: array, items: { type: object, properties: { design_document: { type: string }, changes_done: { type: integer }, total_changes: { type: integer }, started_on: { type: integer } } } }
        default: *error
  /{db}/_try_map:
    parameters: [*db]
    post:
      tags: [queries]
      operationId: tryMap
      summary: Run a map function over some documents, and save nothing (database admin)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [map]
              properties: { map: { type: string }, limit: { type: integer, default: 100, maximum: 1000 }, start_id: { type: string }, lib: { type: object }, options: { type: object } }
            example: { map: "doc => emit(doc.beds, 1)", limit: 1 }
      responses:
        "200":
          description: The rows by key, and the first ten failures
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Rows"
                type: object
                required: [examined, failed, failures]
                properties:
                  examined: { type: integer }
                  failed: { type: integer }
                  failures: { type: array, items: { type: object, properties: { id: { type: string }, reason: { type: string } } } }
                  next: { type: string, description: The `start_id` with which to go on }
        default: *error
  /{db}/_find:
    parameters: [*db]
    post:
      tags: [queries]
      operationId: find
      summary: Run a Mango query
      parameters: [*live]
      requestBody: &mangoBody
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/MangoQuery" }, example: { selector: { beds: { $gte: 2 } } } } }
      responses: &findReplies
        "200":
          description: The documents
          content:
            application/json:
              schema:
                type: object
                required: [docs, bookmark]
                properties:
                  docs: { type: array, items: { $ref: "#/components/schemas/Document" } }
                  bookmark: { type: string }
                  warning: { type: string }
                  execution_stats: { type: object }
            text/event-stream: {}
        default: *error
    get:
      tags: [queries]
      operationId: watchFind
      summary: A live Mango query, for a browser's EventSource
      parameters: &liveFindParameters
        - { name: feed, in: query, required: true, schema: { const: eventsource }, example: eventsource }
        - { name: selector, in: query, required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Selector" }, example: { beds: 2 } } } }
        - { name: fields, in: query, content: { application/json: { schema: { $ref: "#/components/schemas/Strings" } } } }
        - { name: sort, in: query, content: { application/json: { schema: { type: array } } } }
        - { name: use_index, in: query, schema: { type: string } }
        - { name: bookmark, in: query, schema: { type: string } }
        - *limit
        - *skip
        - *conflicts
        - *heartbeat
      responses: &liveReplies
        "200": { description: "An event with `{\"docs\": […]}` each time the result changes", content: { text/event-stream: {} } }
        default: *error
  /{db}/_partition/{partition}/_find:
    parameters: [*db, *partition]
    post:
      tags: [queries]
      operationId: findInPartition
      summary: Run a Mango query in one partition
      parameters: [*live]
      requestBody: *mangoBody
      responses: *findReplies
    get:
      tags: [queries]
      operationId: watchFindInPartition
      summary: A live Mango query in one partition
      parameters: *liveFindParameters
      responses: *liveReplies
  /{db}/_explain:
    parameters: [*db]
    post:
      tags: [queries]
      operationId: explain
      summary: Which index a Mango query would use
      requestBody: *mangoBody
      responses: &explainReplies
        "200":
          description: The plan
          content:
            application/json:
              schema:
                type: object
                required: [dbname, index, selector]
                properties: { dbname: { type: string }, index: { $ref: "#/components/schemas/MangoIndex" }, selector: { $ref: "#/components/schemas/Selector" }, opts: { type: object }, mrargs: { type: object } }
        default: *error
  /{db}/_partition/{partition}/_explain:
    parameters: [*db, *partition]
    post:
      tags: [queries]
      operationId: explainInPartition
      summary: Which index a query of one partition would use
      requestBody: *mangoBody
      responses: *explainReplies
  /{db}/_index:
    parameters: [*db]
    get:
      tags: [queries]
      operationId: listIndexes
      summary: The Mango indexes
      parameters: [*skip, *limit]
      responses:
        "200":
          description: The indexes
          content: { application/json: { schema: { type: object, required: [total_rows, indexes], properties: { total_rows: { type: integer }, indexes: { type: array, items: { $ref: "#/components/schemas/MangoIndex" } } } } } }
        default: *error
    post:
      tags: [queries]
      operationId: createIndex
      summary: Create a Mango index (database admin)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [index]
              properties:
                index: { type: object, required: [fields], properties: { fields: { type: array, items: { type: [string, object] } }, partial_filter_selector: { $ref: "#/components/schemas/Selector" } } }
                name: { type: string }
                ddoc: { type: string }
                partitioned: { type: boolean }
            example: { index: { fields: [guest] } }
      responses:
        "200":
          description: The index
          content: { application/json: { schema: { type: object, required: [result, id, name], properties: { result: { enum: [created, exists] }, id: { type: string }, name: { type: string } } } } }
        default: *error
  /{db}/_index/{ddoc}/{type}/{name}:
    parameters: &indexPath
      - *db
      - { name: ddoc, in: path, required: true, schema: { type: string }, example: indexes }
      - { name: type, in: path, required: true, schema: { const: json }, example: json }
      - { name: name, in: path, required: true, schema: { type: string }, example: by-beds }
    delete:
      tags: [queries]
      operationId: deleteIndex
      summary: Delete a Mango index (database admin)
      responses: { "200": *ok, default: *error }
  /{db}/_index/_design/{ddoc}/{type}/{name}:
    parameters: *indexPath
    delete:
      tags: [queries]
      operationId: deleteIndexByDesignId
      summary: The same, with the design document's whole id
      responses: { "200": *ok, default: *error }
  /{db}/_index/_bulk_delete:
    parameters: [*db]
    post:
      tags: [queries]
      operationId: deleteIndexes
      summary: Delete every index of some design documents (database admin)
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, required: [docids], properties: { docids: { $ref: "#/components/schemas/Strings" } } }, example: { docids: [_design/indexes] } } }
      responses:
        "200":
          description: What became of each
          content:
            application/json:
              schema:
                type: object
                required: [success, fail]
                properties:
                  success: { type: array, items: { type: object, properties: { id: { type: string }, ok: { const: true } } } }
                  fail: { type: array, items: { type: object, properties: { id: { type: string }, error: { type: string } } } }
        default: *error

  /{db}/_design/{ddoc}/_update/{function}:
    parameters: [*db, *ddoc, *function]
    post:
      tags: [functions]
      operationId: update
      summary: Call an update function with no document
      requestBody: &anyBody { description: The function's `req.body`, content: { "*/*": {} } }
      responses: { "200": *fromScript, "201": *fromScript, default: *error }
  /{db}/_design/{ddoc}/_update/{function}/{id}:
    parameters: &functionOfDocument
      - *db
      - *ddoc
      - *function
      - { name: id, in: path, required: true, description: A document's id, schema: { type: string }, example: "east:room-1" }
    put:
      tags: [functions]
      operationId: updateDocument
      summary: Call an update function on a document
      description: The new revision is in the `X-Couch-Update-NewRev` header.
      requestBody: *anyBody
      responses: { "200": *fromScript, "201": *fromScript, "409": *conflict, default: *error }
  /{db}/_design/{ddoc}/_show/{function}:
    parameters: [*db, *ddoc, *function]
    get:
      tags: [functions]
      operationId: show
      summary: Call a show function with no document
      responses: { "200": *fromScript, default: *error }
  /{db}/_design/{ddoc}/_show/{function}/{id}:
    parameters: *functionOfDocument
    get:
      tags: [functions]
      operationId: showDocument
      summary: Call a show function on a document
      parameters: [*ifNoneMatch]
      responses: { "200": *fromScript, "304": *notModified, default: *error }
  /{db}/_design/{ddoc}/_list/{function}/{view}:
    parameters: [*db, *ddoc, *function, *view]
    get: { tags: [functions], operationId: list, summary: Call a list function on a view's rows, parameters: *viewParameters, responses: &listReplies { "200": *fromScript, default: *error } }
    post: { tags: [functions], operationId: postList, summary: "The same, with `keys` in the body", requestBody: *queryBody, responses: *listReplies }
    options: { tags: [functions], operationId: optionsList, summary: The same as GET, responses: *listReplies }
  /{db}/_design/{ddoc}/_list/{function}/{view_ddoc}/{view}:
    parameters:
      - *db
      - *ddoc
      - *function
      - { name: view_ddoc, in: path, required: true, description: The view's design document, schema: { type: string }, example: desk }
      - *view
    get: { tags: [functions], operationId: listOther, summary: Call a list function on another design document's view, parameters: *viewParameters, responses: *listReplies }
    post: { tags: [functions], operationId: postListOther, summary: "The same, with `keys` in the body", requestBody: *queryBody, responses: *listReplies }
    options: { tags: [functions], operationId: optionsListOther, summary: The same as GET, responses: *listReplies }

  /{db}/_changes:
    parameters: [*db]
    get:
      tags: [sync]
      operationId: getChanges
      summary: Each document at its latest change, oldest first
      parameters: &changesParameters
        - *feed
        - *since
        - *limit
        - *descending
        - { name: style, in: query, description: "`all_docs` lists every leaf", schema: { enum: [main_only, all_docs], default: main_only }, example: all_docs }
        - *includeDocs
        - *conflicts
        - *attachments
        - { name: filter, in: query, description: "`_doc_ids`, `_selector`, `_design`, `_view`, or a function as `design/name`", schema: { type: string } }
        - { name: doc_ids, in: query, description: For `_doc_ids`, content: { application/json: { schema: { $ref: "#/components/schemas/Strings" } } } }
        - { name: view, in: query, description: "For `_view`, as `design/name`", schema: { type: string } }
        - { name: seq_interval, in: query, description: Give `seq` in only one row out of this many, schema: { type: integer } }
        - *timeout
        - *heartbeat
        - { name: Last-Event-ID, in: header, description: "For `eventsource`, the same as `since`", schema: { type: string } }
      responses: &changesReplies
        "200":
          description: The changes. `continuous` gives one of `results` on each line, and last a line with `last_seq`
          content: { application/json: { schema: { $ref: "#/components/schemas/Changes" } }, text/event-stream: {} }
        "304": *notModified
        default: *error
    post:
      tags: [sync]
      operationId: postChanges
      summary: The same, with a filter's ids or selector in the body
      parameters: *changesParameters
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, properties: { doc_ids: { $ref: "#/components/schemas/Strings" }, selector: { $ref: "#/components/schemas/Selector" }, fields: { $ref: "#/components/schemas/Strings" } } }
            example: { selector: { beds: 2 } }
      responses: *changesReplies
  /_db_updates:
    get:
      tags: [sync]
      operationId: getDatabaseUpdates
      summary: When each database was last created, updated or deleted (admin)
      parameters: [*feed, *since, *limit, *descending, *timeout, *heartbeat]
      responses:
        "200":
          description: The events
          content:
            application/json:
              schema:
                type: object
                required: [results, last_seq]
                properties:
                  last_seq: { $ref: "#/components/schemas/Sequence" }
                  results: { type: array, items: { type: object, required: [db_name, type, seq], properties: { db_name: { type: string }, type: { enum: [created, updated, deleted] }, seq: { type: string } } } }
            text/event-stream: {}
        default: *error
  /{db}/_revs_diff:
    parameters: [*db]
    post:
      tags: [sync]
      operationId: revsDiff
      summary: Which of some revisions the database lacks
      requestBody: *revsByIdBody
      responses:
        "200":
          description: By id, for the documents that lack any
          content:
            application/json:
              schema:
                type: object
                additionalProperties: { type: object, required: [missing], properties: { missing: { $ref: "#/components/schemas/Revs" }, possible_ancestors: { $ref: "#/components/schemas/Revs" } } }
        default: *error
  /{db}/_missing_revs:
    parameters: [*db]
    post:
      tags: [sync]
      operationId: missingRevs
      summary: The same, in an older form
      requestBody: *revsByIdBody
      responses:
        "200":
          description: The revisions that it lacks
          content: { application/json: { schema: { type: object, required: [missing_revs], properties: { missing_revs: { $ref: "#/components/schemas/RevsById" } } } } }
        default: *error
  /{db}/_ensure_full_commit:
    parameters: [*db]
    post:
      tags: [sync]
      operationId: ensureFullCommit
      summary: Nothing, since every write is on disk. Replicators call it
      requestBody: *emptyBody
      responses:
        "201":
          description: The time that tells this database from another of its name
          content: { application/json: { schema: { type: object, required: [ok, instance_start_time], properties: { ok: { const: true }, instance_start_time: { type: string } } } } }
        default: *error
  /{db}/_stream:
    parameters: [*db]
    post:
      tags: [sync]
      operationId: stream
      summary: Sync between two Coppice peers
      externalDocs: { url: stream-protocol.md }
      parameters:
        - { name: transfer, in: query, description: Names an upload that may be resumed, schema: { type: string } }
        - { name: length, in: query, description: The bytes of the whole upload, schema: { type: integer } }
        - { name: offset, in: query, description: Where in the upload this body starts, schema: { type: integer } }
      requestBody: { required: true, content: { application/vnd.coppice.stream: {}, application/vnd.coppice.upload: {} } }
      responses:
        "200": { description: A stream of compressed blocks, content: { application/vnd.coppice.stream: {} } }
        default: *error
  /{db}/_digests:
    parameters: [*db]
    post:
      tags: [sync]
      operationId: digests
      summary: Digests of documents' leaves, for `coppice diff`
      externalDocs: { url: "stream-protocol.md#digests" }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [salt, bits, ranges, split]
              properties: { salt: { type: string }, bits: { type: integer }, ranges: { type: array, items: { type: integer } }, split: { type: integer } }
            example: { salt: x7, bits: 0, ranges: [0], split: 2 }
      responses:
        "200":
          description: "`parts` as `[count, digest]`, or with a `split` of 0, `documents` as `[id, leaves]`"
          content: { application/json: { schema: { type: object, properties: { parts: { type: array, items: { type: array } }, documents: { type: array, items: { type: array } } } } } }
        default: *error
  /{db}/_positions:
    parameters: [*db]
    get:
      tags: [sync]
      operationId: getPositions
      summary: A mirror's map of sequences (admin)
      responses:
        "200": { description: The map, content: { application/json: { schema: { $ref: "#/components/schemas/Positions" } } } }
        default: *error
    put:
      tags: [sync]
      operationId: putPositions
      summary: Save a mirror's map of sequences (admin)
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Positions" }, example: { logs: [], marks: [], source_seq: "0" } } }
      responses: { "200": *ok, default: *error }
  /{db}/_rejected:
    parameters: [*db]
    get:
      tags: [sync]
      operationId: listRejected
      summary: Members' replicated revisions that were refused, by user and then oldest first (database admin)
      parameters:
        - &sender { name: user, in: query, description: Only those that this user sent, schema: { type: string }, example: porter }
        - &refusedId { name: id, in: query, description: Only those of this document, schema: { type: string } }
        - { name: after, in: query, description: The last page's `next`, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, default: 100, maximum: 1000 } }
        - *includeDocs
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [total_rows, rows, next]
                properties: { total_rows: { type: integer }, rows: { type: array, items: { $ref: "#/components/schemas/Rejected" } }, next: { type: [string, "null"] } }
        default: *error
    post:
      tags: [sync]
      operationId: replayRejected
      summary: Write up to 1,000 of them again (database admin)
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                keys: { $ref: "#/components/schemas/Strings" }
                user: { type: string }
                id: { type: string }
                after: { type: string }
                as: { enum: [admin, user], default: admin, description: "Write as the admin who asks, or as the sender" }
                validate: { type: boolean, default: true, description: "`false` lets a server admin skip validation" }
            example: { user: porter }
      responses:
        "200":
          description: What became of each. One that is stored leaves the list
          content:
            application/json:
              schema:
                type: object
                required: [ok, replayed, results, next]
                properties:
                  ok: { const: true }
                  replayed: { type: integer }
                  next: { type: [string, "null"] }
                  results: { type: array, items: { oneOf: [{ $ref: "#/components/schemas/Saved" }, { $ref: "#/components/schemas/Refusal" }] } }
        default: *error
    delete:
      tags: [sync]
      operationId: discardManyRejected
      summary: Discard those of a user or a document, or all (database admin)
      parameters: [*sender, *refusedId, { name: all, in: query, schema: { type: boolean } }]
      responses: &discardReplies
        "200":
          description: How many were discarded
          content: { application/json: { schema: { type: object, required: [ok, discarded], properties: { ok: { const: true }, discarded: { type: integer } } } } }
        default: *error
  /{db}/_rejected/{key}:
    parameters:
      - *db
      - { name: key, in: path, required: true, description: A row's `key`, schema: { type: string } }
    get:
      tags: [sync]
      operationId: getRejected
      summary: One refused revision, with its document (database admin)
      parameters: [*attachments]
      responses:
        "200": { description: The row, content: { application/json: { schema: { $ref: "#/components/schemas/Rejected" } } } }
        default: *error
    delete:
      tags: [sync]
      operationId: discardRejected
      summary: Discard one (database admin)
      responses: *discardReplies
  /{db}/_clients:
    parameters: [*db]
    get:
      tags: [sync]
      operationId: listClients
      summary: Who has synced, the latest first (database admin)
      parameters: [*skip, *limit]
      responses: &clientsReplies
        "200":
          description: One page, of 100 by default
          content:
            application/json:
              schema:
                type: object
                required: [total_rows, rows]
                properties:
                  total_rows: { type: integer }
                  rows:
                    type: array
                    items:
                      type: object
                      required: [database, user, kind, direction, last_sync, behind]
                      properties:
                        database: { type: string }
                        user: { type: [string, "null"] }
                        kind: { enum: [pouchdb, couchdb, coppice, other] }
                        direction: { enum: [pull, push] }
                        last_sync: { type: string, format: date-time }
                        behind: { type: [integer, "null"], description: Documents changed since `seq` }
                        seq: { type: [string, "null"] }
                        checkpoint: { type: [string, "null"] }
                        address: { type: string }
                        agent: { type: [string, "null"] }
        default: *error
  /_clients:
    get:
      tags: [sync]
      operationId: listAllClients
      summary: The same for every database (admin)
      parameters: [*skip, *limit]
      responses: *clientsReplies
  /_replicate:
    post:
      tags: [sync]
      operationId: replicate
      summary: Run or cancel a replication (admin)
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Replication" }, example: { source: hotel, target: hotel-copy, create_target: true } } }
      responses:
        "200":
          description: It has finished, or was cancelled
          content:
            application/json:
              schema:
                type: object
                required: [ok]
                properties:
                  ok: { const: true }
                  no_changes: { const: true }
                  session_id: { type: string }
                  source_last_seq: {}
                  history: { type: array, items: { $ref: "#/components/schemas/JobInfo" } }
                  refused: { type: array, items: { $ref: "#/components/schemas/Refusal" } }
        "202":
          description: A continuous one has started
          content: { application/json: { schema: { type: object, required: [ok, _local_id], properties: { ok: { const: true }, _local_id: { type: string } } } } }
        default: *error
  /_scheduler/jobs:
    get:
      tags: [sync]
      operationId: listJobs
      summary: The running replications (admin)
      parameters: [*skip, *limit]
      responses:
        "200":
          description: One page, of 100 by default
          content: { application/json: { schema: { type: object, required: [total_rows, offset, jobs], properties: { total_rows: { type: integer }, offset: { type: integer }, jobs: { type: array, items: { $ref: "#/components/schemas/Job" } } } } } }
        default: *error
  /_scheduler/jobs/{id}:
    parameters:
      - &job { name: id, in: path, required: true, description: A job's `id`, schema: { type: string } }
    get:
      tags: [sync]
      operationId: getJob
      summary: One running replication (admin)
      responses:
        "200": { description: The job, content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } } }
        default: *error
  /_scheduler/jobs/{id}/_retry:
    parameters: [*job]
    post:
      tags: [sync]
      operationId: retryJob
      summary: Send a running replication's refused revisions again (admin)
      requestBody: *emptyBody
      responses: { "202": *ok, default: *error }
  /_scheduler/docs:
    get:
      tags: [sync]
      operationId: listJobDocuments
      summary: The state of each document in `_replicator` (admin)
      parameters: &jobDocumentParameters
        - *skip
        - *limit
        - { name: states, in: query, description: "Only these, separated by commas", schema: { type: string } }
      responses:
        "200": { description: "One page, of 100 by default", content: { application/json: { schema: { $ref: "#/components/schemas/JobDocuments" } } } }
        default: *error
  /_scheduler/docs/{path}:
    parameters:
      - { name: path, in: path, required: true, description: "A replicator database, and perhaps a slash and a document's id", schema: { type: string }, example: _replicator }
    get:
      tags: [sync]
      operationId: getJobDocuments
      summary: The same for any replicator database, or one document (admin)
      parameters: *jobDocumentParameters
      responses:
        "200":
          description: One page, or the document's state
          content: { application/json: { schema: { oneOf: [{ $ref: "#/components/schemas/JobDocuments" }, { $ref: "#/components/schemas/JobDocument" }] } } }
        default: *error

  /:
    get:
      tags: [server]
      operationId: welcome
      summary: The server's identity and version (anyone)
      responses:
        "200":
          description: The server
          content:
            application/json:
              schema:
                type: object
                required: [couchdb, version, uuid, features, vendor]
                properties:
                  couchdb: { const: Welcome }
                  version: { type: string, description: The version of CouchDB whose API this is }
                  uuid: { type: string }
                  features: { $ref: "#/components/schemas/Strings" }
                  vendor: { type: object, properties: { name: { type: string }, version: { type: string } } }
        default: *error
  /_up:
    get:
      tags: [server]
      operationId: up
      summary: The health check (anyone)
      responses:
        "200": { description: It is serving, content: { application/json: { schema: { type: object, required: [status], properties: { status: { const: ok } } } } } }
        "404": { description: It is in maintenance, content: { application/json: { schema: { type: object, required: [status], properties: { status: { enum: [maintenance_mode, nolb] } } } } } }
        default: *error
  /_uuids:
    get:
      tags: [server]
      operationId: uuids
      summary: Fresh ids (anyone)
      parameters:
        - { name: count, in: query, schema: { type: integer, default: 1, maximum: 1000 }, example: 2 }
      responses:
        "200": { description: The ids, content: { application/json: { schema: { type: object, required: [uuids], properties: { uuids: { $ref: "#/components/schemas/Strings" } } } } } }
        default: *error
  /favicon.ico:
    get:
      tags: [server]
      operationId: favicon
      summary: The icon (anyone)
      responses:
        "200": { description: The icon, content: { image/svg+xml: {} } }
        default: *error
  /_utils:
    get:
      tags: [server]
      operationId: dashboard
      summary: The dashboard (anyone)
      responses:
        "200": { description: "Its page, at `/_utils/`", content: { text/html: {} } }
        "301": { description: Without the last slash }
        default: *error
  /_utils/{file}:
    parameters:
      - { name: file, in: path, required: true, schema: { type: string }, example: index.html }
    get:
      tags: [server]
      operationId: dashboardFile
      summary: One of the dashboard's files (anyone)
      responses: { "200": { description: The file, content: { "*/*": {} } }, "304": *notModified, default: *error }
  /_session:
    get:
      tags: [server]
      operationId: getSession
      summary: Who is asking (anyone)
      parameters:
        - { name: basic, in: query, description: Challenge an anonymous user for a password, schema: { type: boolean } }
      responses:
        "200":
          description: The user
          content:
            application/json:
              schema:
                type: object
                required: [ok, userCtx, info]
                properties:
                  ok: { const: true }
                  userCtx: { type: object, required: [name, roles], properties: { name: { type: [string, "null"] }, roles: { $ref: "#/components/schemas/Strings" } } }
                  info: { type: object, properties: { authenticated: { enum: [cookie, default, jwt, proxy] }, authentication_handlers: { $ref: "#/components/schemas/Strings" } } }
        default: *error
    post:
      tags: [server]
      operationId: signIn
      summary: Sign in for a cookie (anyone)
      parameters: [*next]
      requestBody:
        required: true
        content:
          application/json:
            schema: &login { type: object, required: [name, password], properties: { name: { type: string }, password: { type: string, format: password } } }
            example: { name: admin, password: secret }
          application/x-www-form-urlencoded: { schema: *login }
      responses:
        "200":
          description: Signed in
          headers: { Set-Cookie: { description: "`AuthSession`", schema: { type: string } } }
          content: { application/json: { schema: { type: object, required: [ok, name, roles], properties: { ok: { const: true }, name: { type: string }, roles: { $ref: "#/components/schemas/Strings" } } } } }
        "302": { description: With `next` }
        default: *error
    delete:
      tags: [server]
      operationId: signOut
      summary: Clear the cookie (anyone)
      parameters: [*next]
      responses: { "200": *ok, "302": { description: With `next` }, default: *error }
  /_all_dbs:
    get:
      tags: [server]
      operationId: listDatabases
      summary: The names of the databases (admin)
      parameters: [*startKey, *endKey, *inclusiveEnd, *descending, *skip, *limit]
      responses:
        "200": { description: The names, content: { application/json: { schema: { $ref: "#/components/schemas/Strings" } } } }
        default: *error
  /_dbs_info:
    get:
      tags: [server]
      operationId: getDatabaseInfos
      summary: Counts and sizes of a range of databases (admin)
      parameters:
        - *startKey
        - *endKey
        - *inclusiveEnd
        - *descending
        - *skip
        - *limit
        - &conflictCounts { name: conflicts, in: query, description: Add `conflict_count`, schema: { type: boolean }, example: true }
      responses: &infosReplies
        "200": { description: The databases, content: { application/json: { schema: { $ref: "#/components/schemas/DatabaseInfos" } } } }
        default: *error
    post:
      tags: [server]
      operationId: postDatabaseInfos
      summary: Counts and sizes of the databases named (admin)
      parameters: [*conflictCounts]
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, required: [keys], properties: { keys: { type: array, maxItems: 100, items: { type: string } } } }, example: { keys: [hotel, motel] } } }
      responses: *infosReplies
  /_active_tasks:
    get:
      tags: [server]
      operationId: activeTasks
      summary: Compactions, index builds and replications in progress (admin)
      responses:
        "200":
          description: The tasks
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [type, node, updated_on]
                  properties:
                    type: { type: string, examples: [database_compaction, indexer, replication] }
                    node: { type: string }
                    database: { type: [string, "null"] }
                    design_document: { type: string }
                    progress: { type: integer, description: Percent }
                    replication_id: { type: string }
                    updated_on: { type: integer, description: Unix time }
        default: *error
  /_membership:
    get:
      tags: [server]
      operationId: membership
      summary: The names of the nodes (admin)
      responses:
        "200":
          description: The nodes
          content: { application/json: { schema: { type: object, required: [all_nodes, cluster_nodes], properties: { all_nodes: { $ref: "#/components/schemas/Strings" }, cluster_nodes: { $ref: "#/components/schemas/Strings" } } } } }
        default: *error
  /_cluster_setup:
    get:
      tags: [server]
      operationId: getClusterSetup
      summary: Says that nothing is left to set up (admin)
      responses:
        "200": { description: The state, content: { application/json: { schema: { type: object, required: [state], properties: { state: { type: string } } } } } }
        default: *error
    post:
      tags: [server]
      operationId: postClusterSetup
      summary: Create `_users` and `_replicator` if they are missing (admin)
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, required: [action], properties: { action: { enum: [enable_single_node, finish_cluster] } } }, example: { action: finish_cluster } } }
      responses: { "201": *ok, default: *error }
  /_node/{node}:
    parameters: [*node]
    get:
      tags: [server]
      operationId: getNode
      summary: The node's name (admin)
      responses:
        "200": { description: The node, content: { application/json: { schema: { type: object, required: [name], properties: { name: { type: string } } } } } }
        default: *error
  /_node/{node}/_versions:
    parameters: [*node]
    get:
      tags: [server]
      operationId: getVersions
      summary: The versions of Coppice and of its collator (admin)
      responses:
        "200":
          description: The versions
          content: { application/json: { schema: { type: object, required: [coppice], properties: { coppice: { type: object }, javascript_engine: { type: object }, collation_driver: { type: object } } } } }
        default: *error
  /_node/{node}/_stats:
    parameters: [*node]
    get:
      tags: [server]
      operationId: getStats
      summary: Statistics (admin, or the role `_metrics`)
      parameters:
        - &flat { name: flat, in: query, description: Values without their types and descriptions, schema: { type: boolean } }
      responses:
        "200": { description: Nested groups of statistics, content: { application/json: { schema: { type: object } } } }
        default: *error
  /_node/{node}/_stats/{names}:
    parameters:
      - *node
      - { name: names, in: path, required: true, description: "A path into the groups, with slashes", schema: { type: string }, example: couchdb }
    get:
      tags: [server]
      operationId: getStat
      summary: Part of the statistics (admin, or the role `_metrics`)
      parameters: [*flat]
      responses:
        "200": { description: A group or one statistic, content: { application/json: { schema: { type: [object, number, "null"] } } } }
        default: *error
  /_node/{node}/_prometheus:
    parameters: [*node]
    get:
      tags: [server]
      operationId: getPrometheus
      summary: Statistics for Prometheus (admin, or the role `_metrics`)
      responses:
        "200": { description: Its text format, content: { text/plain: { schema: { type: string } } } }
        default: *error
  /_node/{node}/_system:
    parameters: [*node]
    get:
      tags: [server]
      operationId: getSystem
      summary: Uptime, memory and waiting work (admin, or the role `_metrics`)
      responses:
        "200":
          description: The process
          content:
            application/json:
              schema:
                type: object
                required: [uptime, memory, run_queue, cores]
                properties: { uptime: { type: integer, description: Seconds }, memory: { type: object, properties: { resident: { type: integer } } }, run_queue: { type: integer }, cores: { type: integer } }
        default: *error
  /_node/{node}/_config:
    parameters: [*node]
    get:
      tags: [server]
      operationId: getConfig
      summary: Every setting (admin)
      responses:
        "200": { description: The sections, content: { application/json: { schema: { type: object, additionalProperties: { $ref: "#/components/schemas/ConfigSection" } } } } }
        default: *error
  /_node/{node}/_config/_reload:
    parameters: [*node]
    post:
      tags: [server]
      operationId: reloadConfig
      summary: Read the INI file again (admin)
      responses: { "200": *ok, default: *error }
  /_node/{node}/_config/{section}:
    parameters: [*node, *section]
    get:
      tags: [server]
      operationId: getConfigSection
      summary: One section of settings (admin)
      responses:
        "200": { description: The section, content: { application/json: { schema: { $ref: "#/components/schemas/ConfigSection" } } } }
        default: *error
  /_node/{node}/_config/{section}/{key}:
    parameters:
      - *node
      - *section
      - { name: key, in: path, required: true, schema: { type: string }, example: max_count }
    get:
      tags: [server]
      operationId: getSetting
      summary: One setting (admin)
      responses:
        "200": { description: The value, content: { application/json: { schema: { type: string } } } }
        default: *error
    put:
      tags: [server]
      operationId: putSetting
      summary: Change a setting at once (admin)
      parameters:
        - &persist { name: X-Couch-Persist, in: header, description: "`false` makes it last only until the next start", schema: { type: boolean, default: true } }
      requestBody: { required: true, content: { application/json: { schema: { type: string }, example: "500" } } }
      responses: &previousValue
        "200": { description: "The value that it had, or an empty string", content: { application/json: { schema: { type: string } } } }
        default: *error
    delete:
      tags: [server]
      operationId: deleteSetting
      summary: Remove a setting (admin)
      parameters: [*persist]
      responses: *previousValue
