// Preload (node --import) that keeps a server which names no address off the network:
// listen(PORT) binds 127.0.0.1 instead of every interface.
import { Server } from 'node:net';

const listen = Server.prototype.listen;

/**
 * @this {Server}
 * @param {...unknown} args
 * @returns {Server}
 */
Server.prototype.listen = function (...args) {
  const [port, host] = args;
  if (/^\d+$/.test(String(port)) && typeof host !== 'string') args.splice(1, 0, '127.0.0.1');
  return Reflect.apply(listen, this, args);
};
