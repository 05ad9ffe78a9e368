openapi: 3.1.0
info:
  title: Trawl
  version: v1
  description: >-
    The HTTP API of one node. The admin token opens every call. A node that has no tokens asks for none.
paths:
  /v1/query:
    post:
      operationId: query
      summary: Run a stored or inline DAG
      security: &query [{queryToken: []}, {adminToken: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses:
        "200": {description: The candidates of each output., content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
        default: &failure {$ref: "#/components/responses/Failure"}
  /v1/dags:
    get:
      operationId: listDAGs
      summary: Name the stored DAGs and experiments
      security: *query
      responses:
        "200":
          description: Their names.
          content:
            application/json:
              schema:
                type: object
                required: [dags, release]
                properties:
                  dags: &strings {type: array, items: {type: string}}
                  release: {type: string, description: Empty until one serves.}
                  experiments: {type: object, description: "Each one's variants, with their name, dag and share."}
        default: *failure
  /v1/dags/{name}:
    get:
      operationId: getDAG
      summary: Read a stored DAG
      security: *query
      parameters: [{name: name, in: path, required: true, schema: &string {type: string}}]
      responses:
        "200": {description: The DAG as it was built., content: {application/json: {schema: {$ref: "#/components/schemas/DAG"}}}}
        default: *failure
  /v1/traces/{id}:
    get:
      operationId: getTrace
      summary: Read the trace of a recent request with debug, on the node that it was sent to
      security: &admin [{adminToken: []}]
      parameters: &traceID [{name: id, in: path, required: true, schema: *string}]
      responses:
        "200":
          description: The trace, with its request's trace_id, dag, release, began, took_ms and any error.
          content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}
        default: *failure
  /v1/traces/{id}/timeline:
    get:
      operationId: getTimeline
      summary: Read that trace in Chrome's trace-event format
      security: *admin
      parameters: *traceID
      responses:
        "200":
          description: One complete event for each node, and the names of the lanes.
          content: {application/json: {schema: {type: object, required: [traceEvents], properties: {traceEvents: &objects {type: array, items: {type: object}}}}}}
        default: *failure
  /v1/tables:
    get:
      operationId: listTables
      summary: Describe the tables
      security: *admin
      responses:
        "200":
          description: Each table's schema, by its name, and the table of each alias.
          content: {application/json: {schema: {type: object, required: [tables], properties: {tables: &object {type: object}, aliases: *object}}}}
        default: *failure
  /v1/tables/{table}/keys:
    get:
      operationId: listKeys
      summary: Give a few keys of a table, as examples
      security: *admin
      parameters: [{name: table, in: path, required: true, schema: *string}]
      responses:
        "200":
          description: Up to three of the keys that this node holds.
          content: {application/json: {schema: {type: object, required: [keys], properties: {keys: *strings}}}}
        default: *failure
  /v1/tables/{table}/updates:
    post:
      operationId: update
      summary: Apply a batch of updates
      security: *admin
      parameters: [{name: table, in: path, required: true, schema: *string}]
      requestBody:
        required: true
        description: A JSON row on each line, with an optional _op of upsert, patch, delete or replace.
        content: &lines {application/x-ndjson: {schema: *string}}
      responses: &applied
        "200":
          description: The batch is stored.
          content:
            application/json:
              schema:
                type: object
                required: [applied]
                properties:
                  applied: &integer {type: integer}
                  ignored_columns: {type: array, items: {type: string}}
                  not_found: *integer
        default: *failure
  /v1/events/{stream}:
    post:
      operationId: sendEvents
      summary: Send a batch of events to all the tables of a stream
      security: *admin
      parameters: [{name: stream, in: path, required: true, schema: *string}]
      requestBody:
        required: true
        description: A JSON row of the stream's log on each line, with an optional _id.
        content: *lines
      responses: *applied
  /v1/tables/{table}/rows:
    get:
      operationId: export
      summary: Export a table
      security: *admin
      parameters:
        - {name: table, in: path, required: true, schema: *string}
        - {name: shard_of, in: query, description: "A release. In a cluster, gives only this node's shard of it.", schema: *string}
      responses:
        "200": {description: A JSON row on each line. A failure midway breaks the connection., content: *lines}
        default: *failure
  /v1/releases:
    get:
      operationId: listReleases
      summary: List the releases in the store
      security: *admin
      responses:
        "200":
          description: The newest comes first.
          content: {application/json: {schema: {type: object, required: [releases], properties: {releases: *objects}}}}
        default: *failure
  /v1/reload:
    post:
      operationId: reload
      summary: Load the current release now
      security: *admin
      responses:
        "200":
          description: It serves.
          content: {application/json: {schema: {type: object, required: [release], properties: {release: *string}}}}
        default: *failure
  /v1/status:
    get:
      operationId: status
      summary: Tell what the node serves, and what is wrong
      security: *admin
      responses:
        "200": {description: The status., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: *failure
  /healthz:
    get:
      operationId: health
      summary: Tell that the process lives
      security: []
      responses:
        "200": &ok {description: It does., content: {application/json: {schema: {type: object, required: [ok], properties: {ok: {const: true}}}}}}
  /readyz:
    get:
      operationId: readiness
      summary: Tell whether the node gives whole answers
      parameters: [{name: partial, in: query, allowEmptyValue: true, description: A node that has lost only other shards passes too., schema: {type: string}}]
      security: []
      responses: {"200": *ok, default: *failure}
  /metrics:
    get:
      operationId: metrics
      summary: Read the metrics
      security: *admin
      responses:
        "200": {description: Prometheus's text format., content: {text/plain: {schema: *string}}}
        default: *failure
  /debug/pprof/{profile}:
    get:
      operationId: profile
      summary: Take a Go profile, such as profile (for CPU), heap, goroutine or trace
      security: *admin
      parameters:
        - {name: profile, in: path, required: true, schema: *string}
        - {name: seconds, in: query, schema: *integer}
      responses:
        "200": {description: Input for go tool pprof or go tool trace., content: {application/octet-stream: {}}}
        default: *failure
  /openapi.json:
    get:
      operationId: describe
      summary: Read this document
      security: *query
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: *object}}}
        default: *failure
  /:
    get:
      operationId: console
      summary: Open the console
      security: []
      responses:
        "200": {description: Its page., content: {text/html: {}}}
  /console/{file}:
    get:
      operationId: consoleFile
      summary: Fetch a file of the console
      security: []
      parameters: [{name: file, in: path, required: true, schema: *string}]
      responses:
        "200": {description: The file., content: {"*/*": {}}}
        default: *failure
components:
  securitySchemes:
    queryToken: {type: http, scheme: bearer, description: The node's TRAWL_QUERY_TOKEN.}
    adminToken: {type: http, scheme: bearer, description: The node's TRAWL_ADMIN_TOKEN.}
  responses:
    Failure:
      description: >-
        bad_request is 400, unauthorized 401, not_found 404, too_large 413, overloaded 429, internal 500,
        unavailable 503 and timeout 504.
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  schemas:
    DAG:
      type: object
      description: configs/dag.schema.json, in Trawl's repository, describes it in full.
      required: [nodes]
      properties: {nodes: *objects}
    Request:
      type: object
      required: [dag]
      additionalProperties: false
      properties:
        dag: {description: A stored DAG's name or a DAG., oneOf: [*string, {$ref: "#/components/schemas/DAG"}]}
        params: *object
        variant: {type: string, description: Forces a variant of the experiment that dag names.}
        served_variant: {type: string, description: "A note in recorded requests, which is ignored."}
        timeout_ms: {type: number, exclusiveMinimum: 0, default: 500}
        now: {type: string, format: date-time, description: Stands in for the clock.}
        partial: {type: boolean, description: Accepts an answer that lacks a shard.}
        explain: {type: boolean, description: "Runs nothing, and gives the plan as a trace."}
        debug: {description: Asks for a trace., oneOf: [{type: boolean}, {type: object, properties: {candidates: {type: integer, minimum: 0, default: 20}}}]}
        why: {description: The ids to explain., type: array, maxItems: 100, items: {type: [string, integer]}}
    Answer:
      type: object
      required: [results, release, coverage, degraded, warnings, trace_id, took_ms]
      properties:
        results: {type: object, description: By output node., additionalProperties: {type: array, items: {$ref: "#/components/schemas/Candidate"}}}
        release: *string
        variant: {type: string, description: "The variant that answered, if dag names an experiment."}
        coverage: {type: object, required: [shards, answered], properties: {shards: *integer, answered: *integer}}
        degraded: {type: array, description: The optional nodes that failed., items: &error {$ref: "#/components/schemas/Error"}}
        warnings: *strings
        trace: &trace {$ref: "#/components/schemas/Trace"}
        why: {type: object, description: By id., additionalProperties: {type: array, items: {$ref: "#/components/schemas/Verdict"}}}
        why_summary: {type: object, description: "By id, a sentence for each output.", additionalProperties: *strings}
        trace_id: *string
        took_ms: &number {type: number}
    Candidate:
      type: object
      required: [id, score, channels]
      properties:
        id: *string
        score: *number
        channels: {type: object, description: The score that each recall node gave., additionalProperties: *number}
        fields: *object
    Verdict:
      type: object
      required: [node, outcome, detail]
      properties:
        node: *string
        outcome: {enum: [kept, absent, filtered, excluded, cut, capped, missed]}
        detail: *string
        position: *integer
    Trace:
      type: object
      required: [nodes]
      properties:
        nodes:
          type: array
          items:
            type: object
            required: [id, op, inputs, status, count, candidates, wait_us, start_us, end_us, worker, member]
            properties:
              id: *string
              op: *string
              inputs: *strings
              reads: *strings
              tables: *strings
              status: {enum: [ok, skipped, failed, not_run]}
              error: *error
              count: *integer
              candidates: {type: array, items: {type: object, properties: {id: *string, score: *number}}}
              wait_us: *number
              start_us: *number
              end_us: *number
              worker: *integer
              member: *string
              cluster: *string
              call: *integer
    Status:
      type: object
      required: [release, ready, tables, dags]
      properties:
        release: *string
        ready: {type: boolean}
        loading: *string
        failure: {type: object, properties: {release: *string, error: *string, at: *string, no_release: {type: boolean}}}
        load_troubles: *strings
        ids: *integer
        swaps: *integer
        failed_loads: *integer
        unready: {type: array, items: *string}
        log_error: *string
        dags: *strings
        aliases: *object
        cluster: *object
        members: *objects
        peer_troubles: *strings
        tables:
          type: array
          items:
            type: object
            required: [name, kind, rows, bytes, age_seconds, dead_letters]
            properties:
              name: *string
              kind: {enum: [kv, kvv, dense]}
              rows: *integer
              entries: *integer
              bytes: *integer
              memory_bytes: *integer
              built: {type: string, format: date-time}
              unfolded_updates: *integer
              damaged: {type: boolean}
              warnings: *strings
              age_seconds: *integer
              dead_letters: *integer
              ignored_columns: {type: object, additionalProperties: *integer}
              not_found: *integer
              stream: {type: object, properties: {topic: *string, lag: *integer, gap_count: *integer, error: *string}}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {enum: [bad_request, unauthorized, not_found, too_large, overloaded, internal, unavailable, timeout]}
        message: *string
        node: *string
    Failure:
      type: object
      required: [error]
      properties: {error: *error, trace_id: *string, trace: *trace}
