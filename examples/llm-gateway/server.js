import { once } from 'node:events';
import { memoryStore } from 'headgate';
import { createApp } from './app.js';
import { createModel } from './model.js';

const model = createModel().listen(0, '127.0.0.1');
await once(model, 'listening');

const app = createApp({ store: memoryStore(), modelUrl: `http://127.0.0.1:${model.address().port}` });
const server = app.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
