import { decodeData } from './data.js';
import { byId } from './dom.js';
import { explore } from './explore.js';

try {
  const store = explore(await decodeData(byId('profile').textContent ?? ''));
  addEventListener('popstate', () => store.restore());
  byId('loading').remove();
} catch (error) {
  byId('app').hidden = true;
  byId('loading').textContent =
    `This report cannot be shown (${error}). ` +
    'Either the file is damaged, or the browser is from before 2023.';
}
