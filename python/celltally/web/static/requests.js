// Asking the server, and stopping what was asked.

export class Refusal extends Error {
  constructor(parts) {
    super();
    this.parts = typeof parts === "string" ? [{ text: parts }] : parts;
  }
}

export class Stopped extends Error {}

const uploads = new Set();

// XMLHttpRequest, since fetch cannot tell how far an upload has come.
export function ask(method, path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onabort = () => reject(new Stopped());
    request.onerror = () =>
      reject(new Refusal("celltally does not answer; start it again with 'celltally serve'"));
    request.onload = () => {
      if (request.status === 200) resolve(request.response);
      else if (request.response?.stopped) reject(new Stopped());
      else reject(new Refusal(request.response?.error ?? "open the address that celltally printed"));
    };
    request.onloadend = () => uploads.delete(request);
    if (body instanceof File) uploads.add(request);
    if (body === undefined || body instanceof File) return request.send(body);
    request.setRequestHeader("Content-Type", "application/json");
    request.send(JSON.stringify(body));
  });
}

export function stopRequests() {
  for (const request of uploads) request.abort();
  return ask("POST", "stop");
}
