#include "views/script/preludes.hpp"

namespace coppice::script {

const std::string_view common_prelude = R"js((host) => {
  const modules = new Map();

  function resolve(from, path) {
    const names = path.split("/");
    const id = names[0] === "." || names[0] === ".." ? from.split("/").slice(0, -1) : [];
    for (const name of names) {
      if (name === "..") {
        if (id.pop() === undefined) throw ["error", "invalid_require_path", `${path} leaves the design document`];
      } else if (name !== ".") {
        id.push(name);
      }
    }
    return id.join("/");
  }

  const requireFrom = (from) => (path) => {
    const id = resolve(from, String(path));
    if (modules.has(id)) return modules.get(id).exports;
    const module = { id, exports: {} };
    // Known before it runs, so that modules may require each other.
    modules.set(id, module);
    let body;
    try {
      body = host.compileModule(id);
      body?.call(globalThis, module, module.exports, requireFrom(id));
    } catch (error) {
      modules.delete(id);
      throw ["error", "compilation_error", `Module require('${path}') raised error ${error}`];
    }
    if (body) return module.exports;
    modules.delete(id);
    throw ["error", "invalid_require_path", `The design document has no module at ${id}`];
  };

  // As in CouchDB, so that a careless function cannot run a document's text as code.
  function refuseCode() {
    throw new EvalError("code cannot be made from strings here");
  }
  for (const sample of [function () {}, async function () {}, function* () {}, async function* () {}]) {
    const { name, prototype } = sample.constructor;
    const { [name]: value } = { [name]: function () { refuseCode(); } };
    value.prototype = prototype;
    Object.defineProperty(prototype, "constructor", { value });
  }

  Object.assign(globalThis, {
    eval: refuseCode,
    Function: Function.prototype.constructor,
    require: requireFrom(""),
    toJSON: JSON.stringify,
    isArray: Array.isArray,
    log: (message) => host.log(typeof message === "string" ? message : JSON.stringify(message)),
    sum(values) {
      let total = 0;
      if (Array.isArray(values)) {
        for (let index = 0; index < values.length; index++) total += values[index];
      } else {
        for (const key in values) total += values[key];
      }
      return total;
    },
  });
})js";

const std::string_view rendering_prelude = R"js((host) => {
  const knownTypes = {
    all: ["*/*"],
    atom: ["application/atom+xml"],
    css: ["text/css"],
    csv: ["text/csv"],
    html: ["text/html; charset=utf-8"],
    ics: ["text/calendar"],
    js: ["text/javascript", "application/javascript", "application/x-javascript"],
    json: ["application/json", "text/x-json"],
    multipart_form: ["multipart/form-data"],
    rss: ["application/rss+xml"],
    text: ["text/plain; charset=utf-8"],
    url_encoded_form: ["application/x-www-form-urlencoded"],
    xhtml: ["application/xhtml+xml"],
    xml: ["application/xml", "text/xml", "application/x-xml"],
    yaml: ["application/x-yaml", "text/yaml"],
  };
  const types = new Map(Object.entries(knownTypes));
  let providers = [];
  let started = {};

  Object.assign(globalThis, {
    getRow: host.getRow,
    send: host.send,
    start: (response) => void (started = response || {}),
    provides: (format, render) => void providers.push({ format, render }),
    registerType: (format, ...mediaTypes) => void types.set(format, mediaTypes),
  });

  function parseMediaRange(text) {
    const [range, ...parameters] = text.toLowerCase().split(";").map((piece) => piece.trim());
    const [type, subtype = "*"] = range.split("/");
    const weight = parseFloat(parameters.find((parameter) => parameter.startsWith("q="))?.slice(2));
    return { type, subtype, weight: weight >= 0 ? weight : 1, precision: (type !== "*") + (subtype !== "*") };
  }

  // RFC 9110: the most precise range that covers a type gives its weight. Ties go to the earlier offer.
  function negotiate(offers, accept) {
    const ranges = accept.split(",").map(parseMediaRange).sort((a, b) => b.precision - a.precision);
    const covers = (a, b) => a === b || a === "*" || b === "*";
    return offers
      .map((offer) => {
        const { type, subtype } = parseMediaRange(offer.mediaType);
        return { ...ranges.find((range) => covers(range.type, type) && covers(range.subtype, subtype)), ...offer };
      })
      .filter((offer) => offer.weight > 0)
      .sort((a, b) => b.weight - a.weight || b.precision - a.precision)[0];
  }

  // Runs the provider that the request asks for, and names its type in the response.
  function provide(design, request, response) {
    const offers = providers.flatMap((provider) =>
      (types.get(provider.format) ?? []).map((mediaType) => ({ ...provider, mediaType })));
    const format = request.query?.format;
    const accept = request.headers?.Accept || "*/*";
    const chosen = format ? offers.find((offer) => offer.format === format) : negotiate(offers, accept);
    if (!chosen) {
      const offered = offers.map((offer) => offer.mediaType).join(", ");
      throw ["error", "not_acceptable", `Content-Type ${format || accept} not supported, try one of: ${offered}`];
    }
    response.headers = { "Content-Type": chosen.mediaType, ...response.headers };
    return chosen.render.call(design);
  }

  const merge = (first, second) => ({ ...first, ...second, headers: { ...first.headers, ...second.headers } });

  // Sends the result's body, so that it keeps its place among what `send` was given, and returns the rest.
  function sendBody(result) {
    if (!result) return {};
    if (typeof result === "string") result = { body: result };
    if (typeof result !== "object" || Array.isArray(result)) {
      throw ["error", "render_error", "undefined response from show function"];
    }
    if (result.body === undefined) return result;
    host.send(result.body);
    return { ...result, body: "" };
  }

  function begin() {
    providers = [];
    started = {};
  }

  return {
    show(render, document, request) {
      begin();
      let response = merge({}, sendBody(render.call(this, document, request)));
      if (providers.length > 0) {
        const provided = sendBody(provide(this, request, response));
        response = merge(response, provided);
      }
      // In a show function, CouchDB takes the object given to `start` as the headers themselves.
      const { code, headers, ...bareHeaders } = started;
      return merge({ code, headers: { ...bareHeaders, ...headers } }, response);
    },

    list(render, head, request) {
      begin();
      const response = {};
      let tail = render.call(this, head, request);
      if (providers.length > 0) tail = provide(this, request, response);
      if (tail !== undefined && tail !== null) host.send(tail);
      return merge(response, started);
    },
  };
})js";

}  // namespace coppice::script
