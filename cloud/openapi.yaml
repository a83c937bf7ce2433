openapi: 3.0.3
info:
  title: Blinklist cloud API
  version: "1"
  description: |
    Any node of a cluster answers any call. `x-role` says which token an operation takes: `anyone` needs none, `read-only`
    takes either kind, and `admin` only an admin token. Every call of an `admin` operation is in the audit log.

    Whatever can be listed is a system table, such as `_gateways`, which `/api/v1/query` reads. `_columns` describes them all.
    A JSON body has at most 2 MiB and no unknown members. Answers may gain members in later releases.
  license: {name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0"}
servers:
  - url: /
security:
  - token: []
paths:
  /readyz:
    get:
      operationId: ready
      summary: Tell whether this node serves, and its store can be written
      x-role: anyone
      security: []
      responses:
        "200": {description: It is ready., content: {text/plain: {schema: {type: string}}}}
        "503": {description: Why it is not., content: {text/plain: {schema: {type: string}}}}
  /metrics:
    get:
      operationId: metrics
      summary: Get this node's Prometheus metrics
      x-role: anyone
      security: []
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        "503": {description: Four other scrapes are running., content: {text/plain: {schema: {type: string}}}}
  /ca.pem:
    get:
      operationId: authority
      summary: Get the certificate of the cloud's own authority for HTTPS
      description: Before you trust it, compare its SHA-256 with the one in the node's log.
      x-role: anyone
      security: []
      responses:
        "200": {description: The certificate., content: {application/x-pem-file: {schema: {type: string}}}}
  /api/v1/openapi.yaml:
    get:
      operationId: openAPI
      summary: Get this file
      x-role: read-only
      responses:
        "200": {description: The file., content: {application/yaml: {schema: {type: object}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/whoami:
    get:
      operationId: whoAmI
      summary: Describe the caller's token
      x-role: read-only
      responses:
        "200":
          description: The token.
          content:
            application/json:
              schema:
                type: object
                required: [name, role]
                properties:
                  name: {type: string, description: "`(start-up)` for the token that the cloud was started with."}
                  role: {$ref: "#/components/schemas/Role"}
                  expires_at: {type: string, format: date-time}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/query:
    post:
      operationId: query
      summary: Run a SELECT over the views and system tables
      description: "`_tokens` and `_audit` take an admin token."
      x-role: read-only
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [sql]
              additionalProperties: false
              properties:
                sql: {type: string}
                format: {type: string, enum: [jsonl, json, csv, table], default: jsonl}
            example: {sql: "SELECT name, state, segments, labels FROM _gateways", format: json}
      responses:
        "200":
          description: The rows, in the format that was asked for.
          headers:
            Blinklist-Warning:
              description: Percent-encoded. It tells of values that could not be computed, and of what an answer from history lacks.
              schema: {type: string}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Result"}}
            application/jsonl: {schema: {type: string, description: An object for each row. Numbers have all their digits.}}
            text/csv: {schema: {type: string}}
            text/plain: {schema: {type: string}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/subscribe:
    post:
      operationId: subscribe
      summary: Get a SELECT's result, and then its changes
      description: |
        Each event has one line of JSON. `result` comes first, and again if the columns change. Then each `change` follows.
        `error`, if it comes, is the last. A comment is sent after 15 s of silence. A node with too many subscribers answers 429.
        The schemas are `Result`, `Change` and `Ended`. With a format other than `json`, the first two events are `Printed`.
      x-role: read-only
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [sql]
              additionalProperties: false
              properties:
                sql: {type: string}
                format: {type: string, enum: [json, jsonl, csv, table], default: json}
                interval: {type: string, default: 1s, description: "The least time between two changes, from `100ms` to `1h`."}
            example: {sql: "SELECT name, state FROM _gateways"}
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {schema: {type: string}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/tokens:
    post:
      operationId: createToken
      summary: Make a token
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              additionalProperties: false
              properties:
                name: {$ref: "#/components/schemas/Name"}
                role: {$ref: "#/components/schemas/Role"}
                expires: {type: string, description: "A duration such as `12h`, `90d` or `1y`. Without it, the token never expires."}
            example: {name: grafana, role: read-only, expires: 90d}
      responses:
        "200":
          description: The token, which is never shown again.
          content:
            application/json:
              schema:
                type: object
                required: [name, role, token]
                properties:
                  name: {type: string}
                  role: {$ref: "#/components/schemas/Role"}
                  token: {type: string}
                  expires_at: {type: string, format: date-time}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/tokens/{name}:
    delete:
      operationId: revokeToken
      summary: Revoke a token on every node, and end its subscriptions and backups
      x-role: admin
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: grafana}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/jobs:
    post:
      operationId: applyJob
      summary: Install or update a job
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [file, sql]
              additionalProperties: false
              properties:
                file: {type: string, description: "The job takes this name, without its folder and `.sql`."}
                sql: {type: string}
                modules:
                  type: array
                  description: The WebAssembly files that it names, but for any that the cloud holds and that it names with a hash.
                  items:
                    type: object
                    required: [path, wasm]
                    additionalProperties: false
                    properties:
                      path: {type: string, description: As the job's text spells it.}
                      wasm: {type: string, format: byte}
                stages:
                  type: array
                  items: {type: string}
                  description: "Each adds gateways that try it before the rest: `5`, `10%`, `ring=canary` or `name:north,south`."
                soak: {type: string, description: "How long each stage must be healthy, such as `10m`, or `manual`."}
                allow_breaking: {type: boolean, description: Lets through a change to a table that the schema registry would refuse.}
                dry_run: {type: boolean, description: Only say what would happen.}
                base: {type: string, description: That of a dry run's answer. The change is refused if that no longer holds.}
            example:
              file: plant.sql
              sql: |
                CREATE TABLE readings (v BIGINT) WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'in/#', 'format' = 'json');
                CREATE MATERIALIZED VIEW total AS SELECT SUM(v) AS v FROM readings;
      responses:
        "200": {description: What was done., content: {application/json: {schema: {$ref: "#/components/schemas/Applied"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/jobs/{name}:
    delete:
      operationId: removeJob
      summary: Stop a job everywhere, and delete its views
      x-role: admin
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: plant}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/jobs/{name}/rollback:
    post:
      operationId: rollBackJob
      summary: End a job's rollout, or go back to an earlier version
      x-role: admin
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: plant}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                to: {type: integer, description: "The version to go back to. Without it, a rollout ends, or else the version before returns."}
                dry_run: {type: boolean, description: Only say what would happen.}
                base: {type: string, description: That of a dry run's answer.}
            example: {}
      responses:
        "200": {description: What was done., content: {application/json: {schema: {$ref: "#/components/schemas/Applied"}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/jobs/{name}/promote:
    post:
      operationId: promoteJob
      summary: Begin the next stage of a job's rollout now
      x-role: admin
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: plant}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/gateways:
    post:
      operationId: inviteGateway
      summary: Make a join token, in place of any unused one for that name
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              additionalProperties: false
              properties:
                name: {$ref: "#/components/schemas/Name"}
                labels: {$ref: "#/components/schemas/Labels"}
                expires: {type: string, default: 1d}
                count: {type: integer, minimum: 0, maximum: 100000, description: "If not 0, the token is for a batch of so many gateways, which has the name."}
            example: {name: north, labels: {site: mill}, expires: 12h}
      responses:
        "200":
          description: The join token.
          content:
            application/json:
              schema: {type: object, required: [token], properties: {token: {type: string}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/gateways/{name}/replace:
    post:
      operationId: replaceGateway
      summary: Revoke a gateway's key, mark what it has lost, and make a join token for one with its name and labels
      x-role: admin
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: north}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                expires: {type: string, default: 1d}
                force: {type: boolean, description: Replace it even if it is connected.}
            example: {expires: 7d, force: true}
      responses:
        "200":
          description: The join token.
          content:
            application/json:
              schema: {type: object, required: [token], properties: {token: {type: string}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/batches/{name}:
    delete:
      operationId: revokeBatch
      summary: End a batch's invitation; the gateways that have joined stay
      x-role: admin
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: pumps}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/gateways/{name}:
    delete:
      operationId: removeGateway
      summary: Cut a gateway off, and stop waiting for it
      x-role: admin
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, example: north}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/settings:
    post:
      operationId: setSettings
      summary: Override the flags of the gateways that have this name and these labels, or of all
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [settings]
              additionalProperties: false
              properties:
                gateway: {type: string}
                labels: {$ref: "#/components/schemas/Labels"}
                settings: {$ref: "#/components/schemas/Settings"}
            example: {labels: {site: mill}, settings: {link_bytes: 20000000, when_full: shed}}
      responses:
        "200": {$ref: "#/components/responses/Matched"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/settings/unset:
    post:
      operationId: unsetSettings
      summary: Take back what was set with the same name and labels
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                gateway: {type: string}
                labels: {$ref: "#/components/schemas/Labels"}
                names: {type: array, items: {type: string}, description: "As in `_settings`. With none, all that this selector sets."}
            example: {labels: {site: mill}, names: [link]}
      responses:
        "200": {$ref: "#/components/responses/Matched"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/cluster:
    post:
      operationId: setPartitions
      summary: Raise the number of partitions, and answer once they all work
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [partitions]
              additionalProperties: false
              properties:
                partitions: {type: integer, enum: [1, 2, 4, 8, 16, 32, 64]}
            example: {partitions: 2}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/history:
    post:
      operationId: requestHistory
      summary: Ask a gateway for raw readings that it still holds
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [gateway, table, from, to]
              additionalProperties: false
              properties:
                gateway: {type: string}
                table: {type: string}
                from: {type: string, description: "A time, in UTC unless it has an offset, or how long ago, as in `-2h`."}
                to: {type: string, description: "Likewise, or `now`."}
            example: {gateway: north, table: readings, from: -15m, to: now}
      responses:
        "200":
          description: The request's number.
          content:
            application/json:
              schema: {type: object, required: [number], properties: {number: {type: integer}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/history/{number}:
    parameters:
      - {name: number, in: path, required: true, schema: {type: integer}, example: 1}
    get:
      operationId: awaitHistory
      summary: Tell how far a request has come, once it has ended or the wait is over
      x-role: read-only
      parameters:
        - {name: wait, in: query, description: A minute at most., schema: {type: string, default: 0s}}
      responses:
        "200":
          description: Its state.
          content:
            application/json:
              schema:
                type: object
                required: [state, table, gateway_state]
                properties:
                  state: {type: string, description: "As in `_history`. It has ended with `done` or `failed`."}
                  table: {type: string, description: What a query reads the answer as.}
                  gateway_state: {type: string, enum: [connected, offline]}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
    delete:
      operationId: removeHistory
      summary: Call off a request, and delete its answer
      x-role: admin
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/releases:
    post:
      operationId: uploadRelease
      summary: Store a signed release of the agent, in place of any for the same version and platform
      description: The body may be over 2 MiB, and may take 15 minutes.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [file]
              properties:
                file: {type: string, format: byte, description: "What `blinklist release sign` wrote, in base64."}
      responses:
        "200":
          description: The release.
          content:
            application/json:
              schema:
                type: object
                required: [version, platform, key]
                properties:
                  version: {type: string}
                  platform: {type: string}
                  key: {type: string, description: The public key that it is signed with.}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/releases/{version}:
    delete:
      operationId: removeRelease
      summary: Delete a version's binaries; gateways that run it go on doing so
      x-role: admin
      parameters:
        - {name: version, in: path, required: true, schema: {type: string}, example: v1.2.0}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/upgrades:
    post:
      operationId: startUpgrade
      summary: Give a release to the gateways that have this name and these labels, or to all
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [version]
              additionalProperties: false
              properties:
                version: {type: string}
                gateway: {type: string}
                labels: {$ref: "#/components/schemas/Labels"}
                stages: {type: array, items: {type: string}, description: "As `--stage` is written. With none, all get it at once."}
                soak: {type: string, description: As `--soak` is written.}
            example: {version: v1.2.0, labels: {site: mill}, stages: ["1"], soak: 10m}
      responses:
        "200":
          description: The upgrade.
          content:
            application/json:
              schema:
                type: object
                required: [number, gateways, unable]
                properties:
                  number: {type: integer}
                  gateways: {type: integer, description: How many are selected now.}
                  unable: {type: integer, description: How many of those are known not to take it.}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/upgrades/{number}/promote:
    post:
      operationId: promoteUpgrade
      summary: Begin the next stage, whether or not this one has passed
      x-role: admin
      parameters:
        - {name: number, in: path, required: true, schema: {type: integer}, example: 1}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/upgrades/{number}/abort:
    post:
      operationId: abortUpgrade
      summary: End downloads and trials; a gateway that has passed its trial keeps the release
      x-role: admin
      parameters:
        - {name: number, in: path, required: true, schema: {type: integer}, example: 1}
      responses:
        "200": {$ref: "#/components/responses/Done"}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
  /api/v1/backup:
    get:
      operationId: backup
      summary: Copy all that the cloud has confirmed, with its keys and its jobs' secrets
      description: It takes as long as it needs. If it fails on the way, the connection is broken off.
      x-role: admin
      responses:
        "200": {description: The backup., content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        4XX: {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/Trouble"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Done:
      description: It is done.
      content: {application/json: {schema: {type: object}}}
    Matched:
      description: How many gateways the selector matches now.
      content:
        application/json:
          schema: {type: object, required: [gateways], properties: {gateways: {type: integer}}}
    Refused:
      description: |
        Nothing was done. 400 is a mistake in the request. 401 is a token that is missing, wrong, expired or revoked, and 403
        one that is read-only. 404 is an unknown name, 409 a conflict with what is there, 413 too much, and 429 too many.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Trouble:
      description: The cloud is in trouble; try again, or another node. A change may or may not have been made.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: The cause and the way out. It is for people.}
    Name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"}
    Role: {type: string, enum: [read-only, admin], default: read-only}
    Labels: {type: object, maxProperties: 32, additionalProperties: {type: string, maxLength: 256}}
    Settings:
      type: object
      additionalProperties: false
      properties:
        memory_bytes: {type: integer, format: int64}
        disk_bytes: {type: integer, format: int64}
        link_bytes: {type: integer, format: int64, description: In any 24 hours. -1 is no limit.}
        cpu: {type: number, description: In cores. -1 is no limit.}
        sync_interval: {type: integer, format: int64, description: In nanoseconds.}
        keepalive: {type: integer, format: int64, description: In nanoseconds.}
        when_full: {type: string, enum: [stop, shed]}
        offload: {type: string, enum: [auto, partials, rows, raw]}
    Applied:
      type: object
      required: [job, version, changed, added, kept, replaced, removed, gateways, stages, notes, warnings, base]
      properties:
        job: {type: string}
        changed: {type: boolean, description: "False if the job was there already, word for word."}
        added: {type: array, items: {type: string}}
        kept: {type: array, items: {type: string}, description: These queries keep their results.}
        replaced: {type: array, items: {type: string}, description: These start anew.}
        removed: {type: array, items: {type: string}}
        version: {type: integer}
        gateways: {type: integer, description: How many run the job.}
        stages: {type: array, items: {type: integer}, description: How many of them each stage adds.}
        notes: {type: array, items: {type: string}, description: Other effects.}
        warnings: {type: array, items: {type: string}, description: Effects that lose something.}
        base: {type: string}
    Columns:
      type: array
      items:
        type: object
        required: [name, type]
        properties:
          name: {type: string}
          type: {type: string, description: "As SQL writes it, such as `TIMESTAMP(3)` or `ARRAY<STRING>`."}
    Row:
      type: array
      description: |
        A value for each column. A BIGINT or DECIMAL is a string, so that no reader rounds it, and so are NaN and the infinities.
        A time is ISO 8601 in UTC, an ARRAY an array, and a ROW an object.
      items: {nullable: true}
    Warning: {type: string, description: What the rows lack. It is left out if they lack nothing.}
    Problem: {type: string, description: Why a subscription's result may be out of date. It is left out once it is not.}
    Result:
      type: object
      required: [columns, rows]
      properties:
        columns: {$ref: "#/components/schemas/Columns"}
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
        warning: {$ref: "#/components/schemas/Warning"}
        problem: {$ref: "#/components/schemas/Problem"}
    Change:
      type: object
      description: Delete the removed rows from the last to the first, and then insert the added ones from the first to the last.
      required: [removed, added]
      properties:
        removed: {$ref: "#/components/schemas/Edits"}
        added: {$ref: "#/components/schemas/Edits"}
        warning: {$ref: "#/components/schemas/Warning"}
        problem: {$ref: "#/components/schemas/Problem"}
    Edits:
      type: array
      items:
        type: object
        required: [at, row]
        properties:
          at: {type: integer, description: "From 0: a removed row's place in the old result, or an added one's in the new."}
          row: {$ref: "#/components/schemas/Row"}
    Printed:
      type: object
      required: [text]
      properties:
        columns: {$ref: "#/components/schemas/Columns"}
        text: {type: string, description: "Lines in the format, with a first column `_op` that is `-` or `+`."}
        warning: {$ref: "#/components/schemas/Warning"}
        problem: {$ref: "#/components/schemas/Problem"}
    Ended:
      type: object
      required: [status, error]
      properties:
        status: {type: integer, description: The HTTP status that a new subscription would get.}
        error: {type: string}
