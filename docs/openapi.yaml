openapi: 3.0.3
info:
  title: guardfs control socket
  version: "1"
  description: >-
    HTTP and JSON on a Unix socket that only its owner can use. socket.md
    explains the rules and the limits. Each GET also answers HEAD.
servers:
  - url: http://guardfs
paths:
  /v1/files/{path}:
    parameters: &terms
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/session"
      - $ref: "#/components/parameters/scope"
      - $ref: "#/components/parameters/mode"
    get:
      operationId: read
      summary: Read a file, and observe the version that is sent
      parameters:
        - {name: text, in: query, description: Refuse a file that is not text., schema: {type: boolean, default: false}}
        - {name: max_bytes, in: query, description: Refuse a larger file., schema: {type: integer, format: int64, minimum: 0}}
        - {name: Range, in: header, description: One range of bytes., schema: {type: string}}
        - {name: If-Range, in: header, description: Send the whole file unless it has this ETag., schema: {type: string}}
        - {name: If-None-Match, in: header, description: Answer 304 if the file has one of these ETags., schema: {type: string}}
        - $ref: "#/components/parameters/ifMatch"
      responses:
        "200": {$ref: "#/components/responses/Content"}
        "206": {$ref: "#/components/responses/Content"}
        "304": {description: The caller has this version already. It is observed.}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: write
      summary: Replace or create a file, and its parents, atomically
      description: With no condition, the session's observation decides.
      parameters:
        - $ref: "#/components/parameters/show"
        - $ref: "#/components/parameters/ifMatch"
        - {name: If-None-Match, in: header, description: "Create the file, and replace none.", schema: {type: string, enum: ["*"]}}
      requestBody:
        description: The new content. Its type is ignored.
        content:
          application/octet-stream: {schema: {type: string, format: binary}}
      responses:
        "200": {$ref: "#/components/responses/Change"}
        "201": {$ref: "#/components/responses/Change"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: edit
      summary: Replace a literal string in a text file, atomically
      parameters:
        - $ref: "#/components/parameters/show"
        - $ref: "#/components/parameters/ifMatch"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [old, new]
              properties:
                old: {type: string, minLength: 1}
                new: {type: string}
                all: {type: boolean, default: false, description: Replace every match. Otherwise there must be one.}
      responses:
        "200": {$ref: "#/components/responses/Change"}
        default: {$ref: "#/components/responses/Error"}
  /v1/resolve/{path}:
    parameters: *terms
    get:
      operationId: resolve
      summary: Say where a path leads. Nothing need be there.
      responses:
        "200":
          description: The place.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [key, path, process_path, url]
                properties:
                  key: {type: string, description: Opaque. Equal for all paths that lead to one file.}
                  path: {type: string, description: "Relative to the workspace, and free of symlinks."}
                  process_path: {type: string, description: The absolute path that the caller's processes would use.}
                  url: {type: string, description: That path as a file URL.}
        default: {$ref: "#/components/responses/Error"}
  /v1/contains/{path}:
    parameters: *terms
    get:
      operationId: contains
      summary: Say whether child leads to this path, or below it
      parameters:
        - {name: child, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [contains], properties: {contains: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/info/{path}:
    parameters: *terms
    get:
      operationId: info
      summary: stat or lstat. Absence is an answer.
      parameters:
        - {name: follow, in: query, description: Follow a final symlink., schema: {type: boolean, default: true}}
      responses:
        "200":
          description: What is there.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [path, exists, size, mode]
                properties:
                  path: {type: string}
                  exists: {type: boolean}
                  type: {$ref: "#/components/schemas/Type"}
                  size: {type: integer, format: int64}
                  mode: {type: integer, description: The permission bits.}
                  modified: {type: string, format: date-time}
                  version: {type: string}
                  target: {type: string, description: A symlink's text.}
        default: {$ref: "#/components/responses/Error"}
  /v1/list/{path}:
    parameters: *terms
    get:
      operationId: list
      summary: List a directory
      responses:
        "200":
          description: Its entries, sorted by name. Symlinks are not followed.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [name, type, size]
                  properties:
                    name: {type: string}
                    type: {$ref: "#/components/schemas/Type"}
                    size: {type: integer, format: int64}
        default: {$ref: "#/components/responses/Error"}
  /v1/scopes/{name}:
    delete:
      operationId: dropScope
      summary: Forget a scope's observations
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/session"
      responses:
        "200":
          description: Whether the session had the scope.
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [dropped], properties: {dropped: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/stat/{path}:
    parameters: &named
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/session"
    get:
      operationId: stat
      summary: A path's version and class, and who has observed it
      responses:
        "200":
          description: The file.
          content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/why/{path}:
    parameters: *named
    get:
      operationId: why
      summary: What a write would meet
      responses:
        "200":
          description: The verdict.
          content:
            application/json:
              schema:
                type: object
                required: [path, session, rule, allowed]
                properties:
                  path: {type: string}
                  session: {type: string}
                  class: {$ref: "#/components/schemas/Class"}
                  rule: {type: string}
                  allowed: {type: boolean}
                  held: {type: boolean, description: The write would wait for the user.}
                  code: {$ref: "#/components/schemas/Code"}
                  message: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/observe:
    post:
      operationId: observe
      summary: Observe files, in order
      parameters:
        - $ref: "#/components/parameters/session"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [paths]
              properties:
                paths: {type: array, minItems: 1, maxItems: 1000, items: {type: string}}
                session: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Files"}
        default: {$ref: "#/components/responses/Error"}
  /v1/work:
    post:
      operationId: work
      summary: A session's uncommitted work in one repository
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                session: {type: string}
                dir: {type: string, description: The repository is the nearest around it.}
                paths: {type: array, items: {type: string}}
      responses:
        "200":
          description: The files that it has changed.
          content:
            application/json:
              schema:
                type: object
                required: [session, head, files]
                properties:
                  session: {type: string}
                  head: {type: string, description: Empty before the first commit.}
                  files:
                    type: array
                    items:
                      type: object
                      required: [name, share, stamp]
                      properties:
                        name: {type: string, description: Relative to the top of the repository.}
                        share:
                          type: string
                          enum: [whole, lines, tangled, none, held]
                          description: With none, it has only changed lines that stay others' work. With held, the change is not in the real directory yet.
                        others: {type: string, description: Words for who else has work in it.}
                        editors: {type: string, description: Words for who else has changed the session's own lines.}
                        stamp: {type: string, description: "Opaque, and changes with the file."}
                        own: {$ref: "#/components/schemas/Blob", description: HEAD's content with the session's lines.}
                        staged: {$ref: "#/components/schemas/Blob", description: "The index's, where others have staged changes."}
        default: {$ref: "#/components/responses/Error"}
  /v1/hooks:
    post:
      operationId: hook
      summary: Report a moment in an agent's loop
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [event]
              properties:
                event: {type: string, enum: [start, prompt, before, ask, after, end]}
                from_child: {type: boolean}
                conversation: {type: string, maxLength: 256}
                resumed: {type: boolean}
                observer: {type: string}
                several: {type: boolean}
                call: {type: string}
                files:
                  type: array
                  maxItems: 1000
                  items:
                    type: object
                    additionalProperties: false
                    required: [path, action]
                    properties:
                      path: {type: string}
                      action: {type: string, enum: [read, edit, write, remove]}
                command: {type: string}
                marker: {type: string}
                shown: {type: string}
                batch: {type: string}
                room: {type: integer}
                at_end: {type: boolean}
                failed: {type: boolean}
                loaded: {type: array, maxItems: 1000, items: {type: string}}
      responses:
        "200":
          description: Text for the model.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                properties:
                  refusal: {type: string}
                  notice: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/versions:
    get:
      operationId: versions
      summary: The files that some session has observed
      responses:
        "200": {$ref: "#/components/responses/Files"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions:
    get:
      operationId: sessions
      summary: The sessions
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Session"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: status
      summary: The daemon
      responses:
        "200":
          description: Its state.
          content:
            application/json:
              schema:
                type: object
                required: [pid, socket, workspace, mountpoint, device, private, started, sessions, counters, requests]
                properties:
                  pid: {type: integer}
                  socket: {type: string}
                  workspace: {type: string}
                  mountpoint: {type: string}
                  draft: {type: string, description: Set on a draft's own socket.}
                  drafts: {type: array, items: {$ref: "#/components/schemas/Draft"}, description: Left out inside a run.}
                  device: {type: integer, format: int64}
                  private: {type: boolean, description: "A run started it, not `guardfs mount`."}
                  started: {type: string, format: date-time}
                  sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}
                  set_aside:
                    type: array
                    description: Others' work that a session's git has taken away, and that is not back.
                    items:
                      type: object
                      required: [path, time, by, whose, restore]
                      properties:
                        path: {type: string}
                        time: {type: string, format: date-time}
                        by: {type: string}
                        whose: {type: string}
                        restore: {type: string, description: The command that brings it back.}
                        rebasing: {type: boolean, description: "A rebase is under way, whose autostash may have it."}
                  held: {type: array, items: {$ref: "#/components/schemas/Held"}}
                  counters: {type: object, additionalProperties: {type: integer}}
                  requests: {type: object, additionalProperties: {type: integer}, description: FUSE requests by opcode.}
        default: {$ref: "#/components/responses/Error"}
  /v1/self:
    get:
      operationId: self
      summary: What the daemon makes of the caller
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema:
                type: object
                required: [run, hidden]
                properties:
                  run: {type: boolean, description: It is inside a run.}
                  hidden: {type: array, items: {type: string}, description: The patterns of protect.hidden that bind it.}
        default: {$ref: "#/components/responses/Error"}
  /v1/refusals:
    get:
      operationId: refusals
      summary: The latest refusals
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/events:
    get:
      operationId: events
      summary: A stream of observations, writes and refusals
      responses:
        "200":
          description: One object a line.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/log:
    post:
      operationId: log
      summary: What `guardfs log` asks
      requestBody: {$ref: "#/components/requestBodies/History"}
      responses: &history
        "200": {$ref: "#/components/responses/History"}
        default: {$ref: "#/components/responses/Error"}
  /v1/diff:
    post: {operationId: diff, summary: What `guardfs diff` asks, requestBody: {$ref: "#/components/requestBodies/History"}, responses: *history}
  /v1/undo:
    post: {operationId: undo, summary: What `guardfs undo` asks, requestBody: {$ref: "#/components/requestBodies/History"}, responses: *history}
  /v1/restore:
    post: {operationId: restore, summary: What `guardfs restore` asks, requestBody: {$ref: "#/components/requestBodies/History"}, responses: *history}
  /v1/prune:
    post:
      operationId: prune
      summary: Free the disk space that the history takes
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                older_than: {type: string, description: "A duration such as 90m or 7d. It excludes all."}
                all: {type: boolean}
                dry_run: {type: boolean}
      responses:
        "200":
          description: What was freed, or with dry_run would be.
          content:
            application/json:
              schema:
                type: object
                required: [freed, bytes, changes, contents]
                properties:
                  freed: {type: integer, description: In bytes.}
                  bytes: {type: integer, description: What the history takes afterwards.}
                  changes: {type: integer, description: How many left the log.}
                  contents: {type: integer, description: How many stay in the log without their content.}
                  dry_run: {type: boolean}
        default: {$ref: "#/components/responses/Error"}
  /v1/held/list:
    post: {operationId: listHeld, summary: What `guardfs held list` asks, requestBody: {$ref: "#/components/requestBodies/Held"}, responses: *history}
  /v1/held/diff:
    post: {operationId: diffHeld, summary: What `guardfs held diff` asks, requestBody: {$ref: "#/components/requestBodies/Held"}, responses: *history}
  /v1/held/apply:
    post: {operationId: applyHeld, summary: What `guardfs held apply` asks, requestBody: {$ref: "#/components/requestBodies/Held"}, responses: *history}
  /v1/held/discard:
    post: {operationId: discardHeld, summary: What `guardfs held discard` asks, requestBody: {$ref: "#/components/requestBodies/Held"}, responses: *history}
  /v1/drafts:
    get:
      operationId: drafts
      summary: The workspace's drafts
      responses:
        "200":
          description: The drafts, by name.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Draft"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/drafts/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}}
    put:
      operationId: openDraft
      summary: Start a draft unless it exists, and have it served on a socket of its own
      requestBody: {$ref: "#/components/requestBodies/Draft"}
      responses: &draft
        "200":
          description: The draft.
          content: {application/json: {schema: {$ref: "#/components/schemas/Draft"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: diffDraft
      summary: What `guardfs draft diff` asks
      parameters:
        - {name: path, in: query, schema: {type: array, items: {type: string}}}
      responses: *history
    post: {operationId: applyDraft, summary: What `guardfs draft apply` asks, requestBody: {$ref: "#/components/requestBodies/Draft"}, responses: *history}
    patch: {operationId: updateDraft, summary: What `guardfs draft update` asks, responses: *history}
    delete: {operationId: discardDraft, summary: Drop a draft for good, responses: *draft}
  /v1/sign:
    post:
      operationId: sign
      summary: Have a commit or a tag signed outside the caller's run
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [format, key, object]
              properties:
                format: {type: string, enum: [openpgp, ssh]}
                key: {type: string, description: The key that git asks for. Any other than the user's is refused.}
                object: {type: string, format: byte}
      responses:
        "200":
          description: The signature, and what it is of.
          content:
            application/json:
              schema: {type: object, required: [signature, of], properties: {signature: {type: string}, of: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/runs:
    post:
      operationId: run
      summary: Start a run, which lasts as long as the connection
      parameters:
        - {name: Upgrade, in: header, required: true, schema: {type: string, enum: [guardfs-run]}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [policy]
              properties:
                session: {type: string}
                policy: {type: object, description: What `guardfs policy --json` prints.}
      responses:
        "101": {description: Both sides now send one object a line.}
        default: {$ref: "#/components/responses/Error"}
  /v1/numbers:
    post:
      operationId: reserveNumber
      summary: Reserve the first free session name run-N from a number on, for one run
      requestBody:
        required: true
        content: &number {application/json: {schema: {type: object, additionalProperties: false, required: [number], properties: {number: {type: integer}}}}}
      responses:
        "200": {description: The number that is reserved., content: *number}
        default: {$ref: "#/components/responses/Error"}
  /v1/stop:
    post:
      operationId: stop
      summary: Unmount and end the daemon
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {if_idle: {type: boolean}, force: {type: boolean}}}
      responses:
        "200":
          description: Whether it stops, how many runs were live, and the drafts that it held.
          content:
            application/json:
              schema: {type: object, required: [stopped, runs], properties: {stopped: {type: boolean}, runs: {type: integer}, drafts: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  parameters:
    path:
      name: path
      in: path
      required: true
      description: Relative to the workspace, or absolute inside it. Slashes may be encoded or not.
      schema: {type: string}
    session: {name: session, in: query, description: "The session to act for, from outside any sandbox.", schema: {type: string}}
    scope: {name: scope, in: query, description: A set of observations of its own within the session., schema: {type: string, minLength: 1, maxLength: 128}}
    mode: {name: mode, in: query, description: A mode no wider than the session's., schema: {$ref: "#/components/schemas/Mode"}}
    show: {name: show, in: query, description: What the result carries., schema: {type: string, enum: [text, diff, none], default: text}}
    ifMatch: {name: If-Match, in: header, description: The file must have one of these ETags., schema: {type: string}}
  requestBodies:
    Held:
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties:
              paths: {type: array, items: {type: string}, description: "Only the changes at and below these. By default, all."}
              rights: {type: string, description: Only the changes that have these rights.}
              force: {type: boolean, description: Apply over a real path that has changed since.}
    Draft:
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties:
              policy: {type: object, description: "What `guardfs policy --json` prints. By default, the workspace's."}
              skip: {type: array, items: {type: string}, description: Paths that applying leaves out.}
              branch: {type: string, description: "A new branch that gets the commits, in place of the real directory."}
              in_memory: {type: boolean, description: Keep a new draft in memory.}
              dry_run: {type: boolean}
    History:
      content:
        application/json:
          schema:
            type: object
            properties:
              session: {type: string}
              path: {type: string}
              version: {description: A version that the log names.}
              after: {type: string, format: date-time}
              follow: {type: boolean}
              dry_run: {type: boolean}
              force: {type: boolean}
  responses:
    Content:
      description: The file's bytes. If the file is changed in place while they are sent, they end short of Content-Length.
      headers: &etag
        ETag: {required: true, description: "The version, in double quotes.", schema: {type: string}}
      content:
        application/octet-stream: {schema: {type: string, format: binary}}
        text/plain: {schema: {type: string}}
    Change:
      description: The change is made, and processes on the mount see it.
      headers: *etag
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [path, operation, version, size]
            properties:
              path: {type: string}
              operation: {type: string, enum: [create, update]}
              version: {type: string}
              size: {type: integer, format: int64}
              replacements: {type: integer}
              held: {type: boolean, description: The change waits for the user.}
              before: {type: string}
              after: {type: string}
              diff: {type: string}
              omitted: {type: boolean, description: "Something that show asks for is left out: not text, or over its limit."}
    Files:
      description: The files.
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/File"}}}}
    History:
      description: One object a line. The last has end, and error if the command failed.
      content:
        application/x-ndjson:
          schema:
            type: object
            properties:
              entry: {type: object}
              patch: {type: string, format: byte}
              held: {$ref: "#/components/schemas/Held"}
              plan: {type: object}
              step: {type: object}
              problem: {type: string}
              note: {type: string}
              end: {type: boolean}
              error: {$ref: "#/components/schemas/Error"}
    Error:
      description: A refusal or a failure. socket.md gives each code's status.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Code:
      type: string
      enum:
        - FS_NOT_FOUND
        - FS_NOT_DIRECTORY
        - FS_NOT_TEXT
        - FS_NOT_REGULAR_FILE
        - FS_TOO_LARGE
        - FS_PERMISSION_DENIED
        - FS_SANDBOX_DENIED
        - FS_IO_ERROR
        - FS_STALE_VERSION
        - FS_NOT_OBSERVED
        - FS_AMBIGUOUS_EDIT
        - FS_EDIT_NOT_FOUND
        - FS_ABORTED
        - FS_BAD_REQUEST
    Class: {type: string, enum: [guarded, ignored, scratch]}
    Mode: {type: string, enum: [read-only, workspace-write, danger-full-access]}
    Type: {type: string, enum: [file, directory, symlink, other]}
    Error:
      type: object
      additionalProperties: false
      required: [code, message, path]
      properties:
        code: {$ref: "#/components/schemas/Code"}
        message: {type: string, description: It ends with the remedy.}
        path: {type: string}
        last_writer: {$ref: "#/components/schemas/Writer"}
        version: {type: string, description: The file's version at a stale refusal.}
        diff: {type: string, description: From what the caller last read to what is there now.}
    Blob:
      type: object
      required: [content, executable]
      properties:
        content: {type: string, format: byte}
        executable: {type: boolean}
    Writer:
      type: object
      required: [session, program, time]
      properties:
        session: {type: string}
        program: {type: string}
        time: {type: string, format: date-time}
    File:
      type: object
      required: [path, type, size, class, rule, current, stale]
      properties:
        path: {type: string}
        type: {$ref: "#/components/schemas/Type"}
        size: {type: integer, format: int64}
        version: {type: string}
        class: {$ref: "#/components/schemas/Class"}
        rule: {type: string}
        last_writer: {$ref: "#/components/schemas/Writer"}
        current: {type: array, items: {type: string}}
        stale: {type: array, items: {type: string}}
    Session:
      type: object
      required: [name, started, runs, mode, gate, observed]
      properties:
        name: {type: string}
        started: {type: string, format: date-time}
        runs: {type: integer}
        mode: {$ref: "#/components/schemas/Mode"}
        gate: {type: string, enum: [enforce, warn, "off"]}
        observed: {type: integer}
        hooks: {type: string, enum: [live, absent]}
    Draft:
      type: object
      additionalProperties: false
      required: [name, started, bytes, limit, runs]
      properties:
        name: {type: string}
        started: {type: string, format: date-time}
        bytes: {type: integer, format: int64}
        limit: {type: integer, format: int64}
        runs: {type: integer}
        socket: {type: string}
        mountpoint: {type: string, description: It shows the draft read-only.}
        in_memory: {type: boolean}
        lost: {type: boolean, description: "It was in memory, and its daemon has ended."}
        patch: {type: string, description: The file with what could be saved of a lost draft.}
    Held:
      type: object
      additionalProperties: false
      required: [path, action, type, rights, session, time]
      properties:
        path: {type: string}
        action: {type: string, enum: [create, change, remove]}
        type: {type: string}
        rights: {type: string, description: Stands for the rights and the preset of the runs that see it.}
        session: {type: string}
        time: {type: string, format: date-time}
        conflict: {type: boolean, description: The real path has changed since.}
        staged: {type: boolean, description: Git's index has the held version.}
    Event:
      type: object
      required: [time, kind]
      properties:
        time: {type: string, format: date-time}
        kind: {type: string, enum: [observe, write, remove, refuse, warn, dropped]}
        path: {type: string}
        session: {type: string}
        program: {type: string}
        pid: {type: integer}
        version: {type: string}
        code: {$ref: "#/components/schemas/Code"}
        message: {type: string}
        count: {type: integer}
